"""Writes tables, sparse matrices and MATLAB files in the layouts that their own libraries use."""

import itertools
import pickle

import h5py
import numpy as np
from h5py import h5d, h5s, h5t


def encoded(node, encoding, **attrs):
    node.attrs.update({"encoding-type": encoding, **attrs})
    return node


def texts(*items):
    return np.array(items, h5py.string_dtype())


def sparse_group(parent, name, matrix):
    group = encoded(parent.create_group(name), f"{matrix.format}_matrix", shape=matrix.shape)
    group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr)
    return group


def anndata(path, matrix):
    """Its cells are c0, c1 and so on, and its genes g0, g1 and so on."""
    with h5py.File(path, "w") as file:
        encoded(file, "anndata")
        sparse_group(file, "X", matrix)
        for name, letter, length in zip(("obs", "var"), "cg", matrix.shape, strict=True):
            frame = encoded(file.create_group(name), "dataframe", _index="_index", **{"column-order": np.empty(0)})
            frame["_index"] = texts(*(f"{letter}{number}" for number in range(length)))
    return path


def pickled(value):
    """As PyTables stores an attribute that is neither a number nor text."""
    return np.bytes_(pickle.dumps(value, 0))


def pickled_block(group, name, cells):
    block = group.create_dataset(name, (1,), h5py.vlen_dtype("u1"))
    block[0] = np.frombuffer(cells if isinstance(cells, bytes) else pickle.dumps(cells, 5), "u1")
    block.attrs.update(PSEUDOATOM="object", transposed=1)


def pytables_table(group, records, truths=(), dates=()):
    """PyTables stores the `truths`, which are fields of bytes here, as big-endian bit fields, and `dates` as times."""
    kind = h5t.create(h5t.COMPOUND, records.itemsize)
    for name, (dtype, offset) in records.dtype.fields.items():
        member = h5t.array_create(h5t.STD_B8BE, dtype.shape) if name in truths else h5t.py_create(dtype)
        kind.insert(name.encode(), offset, h5t.UNIX_D32LE if name in dates else member)
    h5d.create(group.id, b"table", kind, h5s.create_simple(records.shape)).write(h5s.ALL, h5s.ALL, records, kind)
    return group["table"]


class Matlab:
    """Adds variables to an open file. Arrays are given as MATLAB shows them."""

    def __init__(self, file):
        self.file, self._numbers = file, itertools.count()

    def add(self, name, values, kind="double", **attrs):
        node = self.file.create_group(name) if values is None else self.file.create_dataset(name, data=values.T)
        node.attrs.update({"MATLAB_class": np.bytes_(kind)} | {f"MATLAB_{key}": each for key, each in attrs.items()})
        return node

    def text(self, name, *rows):
        return self.add(name, np.array([np.frombuffer(row.encode("utf-16-le"), "<u2") for row in rows]), "char")

    def hidden(self):
        return f"#refs#/r{next(self._numbers)}"

    def row_of(self, *nodes):
        return np.array([[node.ref for node in nodes]], h5py.ref_dtype)
