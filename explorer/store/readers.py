"""The table of readers: how each format is recognised, and how its reader is made."""

import contextlib
import functools
import io
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

from explorer import entry_points
from explorer.errors import ExplorerError, FileChangedError
from explorer.store import extras, gzipped, netcdf3
from explorer.store.confinement import Confinement
from explorer.store.hdf5 import superblock
from explorer.store.hdf5.file_bytes import Answers
from explorer.store.hdf5.headers import PARSING_ERRORS
from explorer.store.hdf5.isolated import IsolatedReader
from explorer.store.hdf5.parsed_file import ParsedFile
from explorer.store.hdf5.parsing_reader import ParsingReader
from explorer.store.model import KeyedChunks, Reader
from explorer.store.objects import Objects
from explorer.store.source import Source, StreamSource, Version, read_bytes
from explorer.store.zarr.local import FolderObjects, ZipObjects


class Content:
    """One version of a file, before its format is known."""

    def __init__(self, source: Source, version: Version) -> None:
        self.source, self.version = source, version
        self.head = read_bytes(source, version, 0, 1024)
        """The first 1,024 bytes, which are enough to recognise most formats."""

    def read(self, offset: int, size: int) -> bytes:
        if offset + size <= len(self.head):
            return self.head[offset : offset + size]
        return read_bytes(self.source, self.version, offset, size)

    @functools.cached_property
    def zip(self) -> ZipObjects | None:
        return ZipObjects(self.source, self.version) if self.head.startswith(b"PK\x03\x04") else None


@dataclass(frozen=True)
class Opened:
    """A reader, and what its format shows of the file's state."""

    reader: Reader
    growing: bool = False
    """A SWMR writer has the file: it changes all the time, but stays consistent."""
    written_in_place: bool = False
    """A writer may be changing the file with no such promise."""
    refusal_hint: str | None = None
    """The likely cause, should the reader refuse the file."""
    hdf5: IsolatedReader | None = None
    """If the file is HDF5, the reader that asks libhdf5."""
    plain_hdf5: bool = False
    """Whether it is HDF5 whose addresses we can follow without libhdf5."""
    keyed_chunks: Callable[[str], KeyedChunks] | None = None
    """Gives the chunks of a variable by its path, if they lie in objects of their own."""
    library: str | None = None
    """What decodes all the values, where the format has no chunks that we can read ourselves."""
    notes: tuple[str, ...] = ()
    """Warnings for whoever reads any of its values."""
    expanded: tuple[Source, Version] | None = None
    """For a gzipped file, the bytes that the reader's offsets refer to."""


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[Content], bool]
    open: Callable[[Content, Confinement], Opened]
    """The reader must open no other file that the `Confinement` does not allow."""
    signatures: tuple[bytes, ...] = ()
    """The usual first bytes. A file that ends inside one of them is reported as truncated."""
    suffixes: tuple[str, ...] = ()
    """The usual endings of names, by which folders are listed. They never decide how a file is read."""


def _open_netcdf3(content: Content, confinement: Confinement) -> Opened:
    read = functools.partial(read_bytes, content.source, content.version)
    # The format has no mark for an open file, so there may always be a writer.
    return Opened(netcdf3.Netcdf3Reader(content.source.name, content.version.size, read), written_in_place=True)


def _superblock(content: Content) -> superblock.Superblock | None:
    return superblock.find(content.read, content.version.size)


def _open_hdf5(content: Content, confinement: Confinement) -> Opened:
    found = _superblock(content)
    if found is None:
        raise FileChangedError(f"{content.source.name}: the file changed while it was being opened")
    with contextlib.suppress(*PARSING_ERRORS):
        return parsing_reader(ParsedFile(content.source, content.version, Answers()), confinement)
    reader = IsolatedReader(content.source, content.version, confinement, swmr=found.writer == "swmr")
    return Opened(
        reader,
        growing=found.writer == "swmr",
        written_in_place=found.writer == "plain",
        refusal_hint="a writer has it open and must flush it, or never closed it" if found.writer else None,
        hdf5=reader,
        plain_hdf5=found.has_plain_addresses,
    )


def parsing_reader(file: ParsedFile, confinement: Confinement) -> Opened:
    library = IsolatedReader(file.source, file.version, confinement, swmr=False)
    return Opened(cast(Reader, ParsingReader(file, library)), hdf5=library, plain_hdf5=True)


def _is_zarr(content: Content) -> bool:
    if content.version.is_folder:
        return True
    try:
        return bool(content.zip and content.zip.holds_a_store)
    except ExplorerError:
        if ".zarr" in content.source.name.lower():
            raise
        return False


def _open_zarr(content: Content, confinement: Confinement) -> Opened:
    source = content.source
    extras.require("zarr", "zarr", f"{source.name}: reading Zarr")
    from explorer.store.zarr.reader import ZarrReader

    objects: Objects = content.zip or (
        FolderObjects(source.name, source.path, confinement) if source.path else cast(Any, source).objects
    )
    reader = ZarrReader(source.name, objects, is_remote=bool(source.concurrency))
    return Opened(reader, keyed_chunks=reader.keyed_chunks)


def _open_dap(content: Content, confinement: Confinement) -> Opened:
    extras.require("pydap", "dap", f"{content.source.name}: reading OPeNDAP")
    from explorer.store.libraries.dap import open_dap

    return Opened(open_dap(content.source.name, cast(Any, content.source).dap), library="the server")


def _open_grib(content: Content, confinement: Confinement) -> Opened:
    from explorer.store.libraries.grib import open_grib

    reader = open_grib(content.source, content.version)
    lost = reader.node("/").problem  # No variable shows it, since the lost messages could be of any.
    return Opened(reader, library="ecCodes", notes=(f"{content.source.name}: {lost}",) if lost else ())


def _is_grib(content: Content) -> bool:
    """A bulletin's header may come first. HDF5's user block may hold anything, even a message."""
    return bool(_GRIB_START.search(content.head)) and not _is_archive(content.head) and not _superblock(content)


def _is_archive(head: bytes) -> bool:
    return head.startswith((b"PK", gzipped.SIGNATURE)) or _is_tar(head)


def _is_tar(head: bytes) -> bool:
    """Its header is as long as HDF5's shortest user block, so its first member would pass for the whole."""
    return head[257:262] == b"ustar"


def _open_hdf4(content: Content, confinement: Confinement) -> Opened:
    from explorer.store.libraries.hdf4 import open_hdf4

    return Opened(open_hdf4(content.source, content.version, confinement), library="pyhdf")


def _is_gzipped(content: Content) -> bool:
    """Only the start is expanded, to see whether it holds one of the other formats."""
    if not content.head.startswith(gzipped.SIGNATURE):
        return False
    head = gzipped.first_bytes(content.source, content.version, 2**17)
    source = StreamSource(io.BytesIO(head), content.source.name)
    inner = Content(source, source.version())
    return not _is_archive(head) and _format_of(inner) is not None


def _open_gzipped(content: Content, confinement: Confinement) -> Opened:
    source = gzipped.expanded(content.source, content.version)
    version = source.version()
    opened = open_reader(source, version, confinement)
    return replace(opened, growing=False, written_in_place=False, expanded=(source, version))


_GRIB_START = re.compile(rb"GRIB...[\x01\x02]", re.DOTALL)
_HDF4_SIGNATURE = b"\x0e\x03\x13\x01"
_GRIB_SUFFIXES = (".grib", ".grib1", ".grib2", ".grb", ".grb1", ".grb2")

FORMATS = [
    Format("OPeNDAP", recognises=lambda content: bool(getattr(content.source, "dap", None)), open=_open_dap),
    Format("Zarr", recognises=_is_zarr, open=_open_zarr, suffixes=(".zarr", ".zarr.zip")),
    Format(
        "netCDF-3",
        recognises=lambda content: content.head.startswith(netcdf3.SIGNATURES),
        open=_open_netcdf3,
        signatures=netcdf3.SIGNATURES,
        suffixes=(".nc", ".nc3", ".netcdf"),
    ),
    Format(
        "HDF4",
        recognises=lambda content: content.head.startswith(_HDF4_SIGNATURE),
        open=_open_hdf4,
        signatures=(_HDF4_SIGNATURE,),
        suffixes=(".hdf", ".hdf4", ".h4", ".he2", ".he4"),
    ),
    Format(
        "gzip",
        recognises=_is_gzipped,
        open=_open_gzipped,
        suffixes=tuple(f"{each}.gz" for each in (".nc", ".nc4", ".cdf", ".h5", ".hdf5", ".hdf", *_GRIB_SUFFIXES)),
    ),
    Format("GRIB", recognises=_is_grib, open=_open_grib, suffixes=_GRIB_SUFFIXES),
    Format(
        "HDF5",
        recognises=lambda content: _superblock(content) is not None and not _is_tar(content.head),
        open=_open_hdf5,
        signatures=(superblock.SIGNATURE,),
        suffixes=(
            *(".nc", ".nc4", ".h5", ".hd5", ".hdf5", ".he5"),
            *(".nxs", ".nx5", ".nxs5", ".cxi", ".h5ad", ".h5oina", ".nwb", ".loom", ".fast5"),
        ),
    ),
]
"""The first that recognises a file reads it. HDF5 searches the whole file for its signature, so it comes last."""

SUFFIXES = tuple(dict.fromkeys(suffix for each in FORMATS for suffix in each.suffixes))
SHARED_SUFFIXES = (".cdf", ".mat", ".nx", ".emd")
"""Endings that formats which we cannot read have too."""

_FOREIGN = {
    rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(?><!--.*?-->\s*)*<(!doctype html|html|head|body|script|meta|title)": (
        "an HTML page, perhaps a login or error page saved in place of the data; download it again"
    ),
    rb"(\xef\xbb\xbf)?\s*<\?xml": "an XML document, perhaps a server's error message",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the data with `git lfs pull`",
    rb"PK(\x03\x04|\x05\x06)": "a zip archive; unpack it first",
    rb"\x1f\x8b": "a gzip archive that is damaged, or holds no format that can be read",
    rb"BZh\d": "a bzip2 archive; unpack it first",
    rb"\xfd7zXZ": "an xz archive; unpack it first",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive; unpack it first",
    rb"7z\xbc\xaf": "a 7-Zip archive; unpack it first",
    rb"(?s).{257}ustar": "a tar archive; unpack it first",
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
"""What a file that no reader recognises may be, by a pattern of its first bytes."""


@functools.cache
def plugin_formats() -> tuple[Format, ...]:
    def accept(name: str, found: object) -> Format:
        if not isinstance(found, Format):
            raise TypeError(f"it is a {type(found).__name__}, not what `file_format` returns")
        return found

    return tuple(entry_points.load(entry_points.READERS, accept))


def _format_of(content: Content) -> Format | None:
    for each in FORMATS:
        if each.recognises(content):
            return each
    for each in plugin_formats():
        with contextlib.suppress(Exception):  # A plug-in that trips over another format's bytes does not read it.
            if each.recognises(content):
                return each
    return None


def identify(content: Content) -> Format:
    """The file's format. If there is none, the error says what the file seems to be."""
    if found := _format_of(content):
        return found
    name, head = content.source.name, content.head
    if not head:
        raise ExplorerError(f"{name}: the file is empty")
    signatures = (signature for each in FORMATS for signature in each.signatures)
    if any(signature.startswith(head) for signature in signatures) or head.startswith(b"MATLAB 7.3"):
        raise ExplorerError(f"{name}: the file is truncated after {content.version.size} bytes")
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, head):
            raise ExplorerError(f"{name}: this is {what}")
    raise ExplorerError(f"{name}: not an HDF5 or netCDF file (it starts with {head[:12]!r})")


def open_reader(source: Source, version: Version, confinement: Confinement) -> Opened:
    content = Content(source, version)
    return identify(content).open(content, confinement)
