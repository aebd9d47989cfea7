"""A reader of binary PGM images, which are a short text header and then the rows."""

import re

import numpy as np

from explorer.plugins.readers import Bytes, Contents, StoredVariable, file_format

_HEADER = re.compile(rb"P5" + rb"(?:\s|#[^\n]*\n)+(\d+)" * 3 + rb"\s")


def describe(file: Bytes) -> Contents:
    header = _HEADER.match(file.read(0, 1024))
    width, height, white = map(int, header.groups())
    dtype = np.dtype("u1" if white < 256 else ">u2")

    def read(box: tuple[slice, ...]) -> np.ndarray:
        rows, columns = box
        count, row_bytes = rows.stop - rows.start, width * dtype.itemsize
        data = file.read(header.end() + rows.start * row_bytes, count * row_bytes)
        if len(data) < count * row_bytes:
            raise ValueError("the file is truncated")
        return np.frombuffer(data, dtype).reshape(count, width)[:, columns]

    return Contents({"image": StoredVariable({"row": height, "column": width}, dtype, read, {"white": white})})


FORMAT = file_format("PGM", suffixes=(".pgm",), recognises=lambda head: bool(_HEADER.match(head)), describe=describe)
