"""The table of formats that every export goes through."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.errors import ExplorerError
from explorer.formats import csv_reader, csv_writer, geotiff, netcdf, npy, plain_json, recordio
from explorer.formats.slabs import Slabs


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    content_type: str
    write: Callable[..., None]
    """Takes `Slabs`, a binary stream and any of `options`."""
    read: Callable[[bytes], np.ndarray] | None = None
    options: tuple[str, ...] = ()
    only_maps: bool = False

    def given(self, **options: Any) -> dict[str, Any]:
        """The options that are set, which must be this format's own."""
        found = {name: value for name, value in options.items() if value is not None and value is not False}
        for name in found.keys() - set(self.options):
            owner = next(each.name for each in FORMATS if name in each.options)
            raise ExplorerError(f"{name} is an option of the format {owner}, not of {self.name}")
        return found


FORMATS = (
    Format("npy", (".npy",), "application/x-npy", npy.write, npy.read),
    Format("csv", (".csv",), "text/csv", csv_writer.write, csv_reader.read, ("tidy",)),
    Format("json", (".json",), "application/json", plain_json.write, plain_json.read),
    Format("netcdf", (".nc", ".nc4"), "application/x-netcdf", netcdf.write),
    Format("geotiff", (".tif", ".tiff"), "image/tiff", geotiff.write, only_maps=True),
    Format(
        "recordio", (".pbr", ".recordio"), "application/x-recordio-protobuf", recordio.write, None, ("labels", "dtype")
    ),
)
_READ_AS_CSV = ("tsv", "txt", "dat", "xy", "text/plain", "text/tab-separated-values")


def find(key: str) -> Format:
    """By name, file extension or content type."""
    wanted = _bare(key)
    for each in FORMATS:
        if wanted in (each.name, each.content_type) or f".{wanted}" in each.suffixes:
            return each
    known = ", ".join(f"{each.name} ({each.content_type})" for each in FORMATS)
    raise ExplorerError(f"unknown format {key!r}; the formats are {known}")


def encode(values: Any, content_type: str, *, tidy: bool = False, labels: Any = None, dtype: Any = None) -> bytes:
    """Encodes values as the bytes of a file.

    Args:
        values: An array, a SciPy sparse matrix, a `DataArray` or a variable.
        content_type: A content type, or the name or extension of a format: "npy", "csv", "json", "netcdf", "geotiff",
            "recordio".
        tidy: For CSV: writes a header, a row for each cell and a column for each coordinate.
        labels: For recordio: a label, or a vector of them, for each record.
        dtype: For recordio: "float32", "float64" or "int32", for features and labels. By default nothing is rounded.

    Example:
        >>> formats.encode(np.array([[1, 2], [3, 4]]), "text/csv")
        b'1,2\\n3,4\\n'
    """
    chosen, stream = find(content_type), io.BytesIO()
    chosen.write(Slabs.of_values(values), stream, **chosen.given(tidy=tidy, labels=labels, dtype=dtype))
    return stream.getvalue()


def decode(data: bytes | str, content_type: str) -> np.ndarray:
    """Decodes an NPY, CSV or JSON file into a NumPy array. It never unpickles.

    Args:
        data: The file's bytes, or its text.
        content_type: A content type, or the name or extension of a format.

    Example:
        >>> formats.decode(b"1;2,5\\n3;4,5", "csv").tolist()
        [[1.0, 2.5], [3.0, 4.5]]
    """
    chosen = find("csv" if _bare(content_type) in _READ_AS_CSV else content_type)
    if not chosen.read:
        readable = ", ".join(each.name for each in FORMATS if each.read)
        raise ExplorerError(f"{chosen.name} cannot be decoded to an array; the formats that can are {readable}")
    if not isinstance(data, str | bytes | bytearray | memoryview):
        raise ExplorerError(f"decode takes a file's bytes, not a {type(data).__name__}")
    return chosen.read(data.encode(errors="replace") if isinstance(data, str) else bytes(data))


def _bare(key: str) -> str:
    return str(key).partition(";")[0].strip().lower().lstrip(".")
