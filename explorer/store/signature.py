"""Tells formats apart by their first bytes, and says what a foreign file really is."""

import functools
import re
from collections.abc import Callable
from typing import Literal

from explorer.errors import ExplorerError
from explorer.store.source import Source, read_bytes

HDF5 = b"\x89HDF\r\n\x1a\n"
NETCDF3 = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
SUFFIXES = (
    *(".nc", ".nc3", ".nc4", ".netcdf", ".h5", ".hd5", ".hdf5", ".he5"),
    *(".nxs", ".nx5", ".nxs5", ".cxi", ".h5ad", ".h5oina", ".nwb", ".loom", ".fast5"),
)
"""The usual names. They never decide how a file is read."""
SHARED_SUFFIXES = (".cdf", ".hdf", ".mat", ".nx", ".emd")
"""Those that other formats go by too."""

_FOREIGN = {
    rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(?><!--.*?-->\s*)*<(!doctype html|html|head|body|script|meta|title)": (
        "an HTML page, perhaps a login or error page saved in place of the data; download it again"
    ),
    rb"(\xef\xbb\xbf)?\s*<\?xml": "an XML document, perhaps a server's error message",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the data with `git lfs pull`",
    rb"PK(\x03\x04|\x05\x06)": "a zip archive; unpack it first",
    rb"\x1f\x8b": "a gzip archive; unpack it first",
    rb"BZh\d": "a bzip2 archive; unpack it first",
    rb"\xfd7zXZ": "an xz archive; unpack it first",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive; unpack it first",
    rb"7z\xbc\xaf": "a 7-Zip archive; unpack it first",
    rb"(?s).{257}ustar": "a tar archive; unpack it first",
    rb"\x0e\x03\x13\x01": "an HDF4 file; convert it with h4toh5",
    rb"(?s).{0,80}GRIB...[\x01\x02]": "a GRIB file; convert it with cdo or grib_to_netcdf",
    rb"\xcd\xf3\x00\x01|\xcd\xf2\x60\x02": "a NASA Common Data Format file, which is unrelated to netCDF",
    rb"MATLAB 5\.0": "a MATLAB file older than version 7.3; save it with -v7.3",
    rb"\x93NUMPY": "a NumPy .npy file",
    rb"II\*\x00|MM\x00\*": "a TIFF image",
    rb"(\xef\xbb\xbf)?\s*netcdf \S+ \{": "CDL text; build the file with ncgen",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "JSON text, perhaps a server's error message",
    rb"/annex/objects/": "a git-annex pointer; fetch the data with `git annex get`",
    rb"\x00{1024}": "a file that starts with nothing but zeros, perhaps a download that is not finished",
    rb"\x89HDF\r*\n\x1a": "an HDF5 file damaged by a transfer in text mode; copy it again as binary",
}


def identify(name: str, size: int, read: Callable[[int, int], bytes]) -> tuple[Literal["hdf5", "netcdf3"], int]:
    """The format, and the offset of its signature. `read(offset, size)` gives the file's bytes."""
    head = read(0, 1024)
    if head.startswith(NETCDF3):
        return "netcdf3", 0
    offset = 0
    while offset < size:
        if (head[offset : offset + 8] if offset < len(head) else read(offset, 8)) == HDF5:
            return "hdf5", offset
        offset = max(512, 2 * offset)
    if not head:
        raise ExplorerError(f"{name}: the file is empty")
    if any(signature.startswith(head) for signature in (HDF5, *NETCDF3)) or head.startswith(b"MATLAB 7.3"):
        raise ExplorerError(f"{name}: the file is truncated after {size} bytes")
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, head):
            raise ExplorerError(f"{name}: this is {what}")
    raise ExplorerError(f"{name}: not an HDF5 or netCDF file (it starts with {head[:12]!r})")


def writer(superblock: bytes) -> Literal["plain", "swmr"] | None:
    """The kind of writer that has an HDF5 file open, or never closed it, by the superblock's consistency flags."""
    if len(superblock) < 24:
        return None
    flags = superblock[11 if superblock[8] >= 2 else 20]
    return "swmr" if superblock[8] >= 3 and flags & 4 else "plain" if flags & 1 else None


def has_swmr_writer(source: Source) -> bool:
    try:
        version = source.version()
        read = functools.partial(read_bytes, source, version)
        kind, offset = identify(source.name, version.size, read)
        return kind == "hdf5" and writer(read(offset, 24)) == "swmr"
    except ExplorerError:
        return False
