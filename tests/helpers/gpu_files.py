"""Files for the GPU's tests, written without netCDF4 or hdf5plugin, which a bare GPU machine may lack."""

import itertools

import h5py
import numpy as np

from explorer.compute.binning import bin_selection
from explorer.decode.array import Array
from explorer.decode.gpu import samples
from tests.helpers import clock

_numbers = itertools.count()


def write(folder, values, chunks, names=("shuffle", "deflate"), attrs=(), spoil=None, settle=False):
    """Filters each chunk here. `spoil(origin, bytes)` gives what is stored instead, or None to store nothing."""
    path = folder / f"{next(_numbers)}.h5"
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk(chunks)
    for each in samples.filters_named(names, values.itemsize):
        # Where hdf5plugin is loaded, it puts three options of its own before those that it is given.
        plugged = each.name == "bitshuffle" and h5py.h5z.filter_avail(each.id)
        creation.set_filter(each.id, h5py.h5z.FLAG_OPTIONAL, each.options[3:] if plugged else each.options)
    padded = np.pad(values, [(0, -length % side) for length, side in zip(values.shape, chunks, strict=True)])
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("v", values.shape, values.dtype, dcpl=creation)
        dataset.attrs.update(attrs)
        for origin in itertools.product(*map(range, itertools.repeat(0), values.shape, chunks)):
            box = tuple(slice(start, start + side) for start, side in zip(origin, chunks, strict=True))
            stored = samples.encode(padded[box], names)
            if stored := spoil(origin, stored) if spoil else stored:
                dataset.id.write_direct_chunk(origin, stored)
    if settle:
        clock.settle()
    return path


def walk(shape, dtype="i2", seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).cumsum(axis=-1).astype(dtype)


def served_by(variable, key=...):
    store = variable.store
    array = Array.at(store.file.snapshot(), variable.path, device=store.device)
    return bin_selection(array, array.select(key), (3,) * variable.ndim, ("max",), store.errors).device
