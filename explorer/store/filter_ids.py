"""The ids of filters. HDF5's have 16 bits, so those that only Zarr has lie above them."""

from typing import Any

from explorer.store.model import Filter

DEFLATE, SHUFFLE, FLETCHER32, BZIP2, LZF, BLOSC, BITSHUFFLE, ZSTD = 1, 2, 3, 307, 32000, 32001, 32008, 32015
GZIP, CRC32C, SIZED_LZ4, OTHER = range(2**16, 2**16 + 4)
"""`SIZED_LZ4` is one block behind its decoded size. `OTHER` is any codec that is left to zarr-python."""
BLOSC_CODECS = ("blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd")
BLOSC_SHUFFLES = ("noshuffle", "shuffle", "bitshuffle")


def blosc_filter(codec: str, level: int, shuffle: int, itemsize: int) -> Filter:
    """With the options of HDF5's Blosc plugin."""
    return Filter(BLOSC, "blosc", (2, 2, itemsize, 0, level, shuffle, BLOSC_CODECS.index(codec)))


def blosc_configuration(blosc: Filter) -> dict[str, Any]:
    """The same options, as Zarr 3 names them."""
    _, _, itemsize, _, level, shuffle, codec = blosc.options
    return {"cname": BLOSC_CODECS[codec], "clevel": level, "shuffle": BLOSC_SHUFFLES[shuffle], "typesize": itemsize}


# Files often leave the name out, or put a web address there. The ids are those registered with The HDF Group.
NAMES = {
    1: "deflate",
    2: "shuffle",
    3: "fletcher32",
    4: "szip",
    5: "nbit",
    6: "scaleoffset",
    305: "lzo",
    307: "bzip2",
    32000: "lzf",
    32001: "blosc",
    32004: "lz4",
    32008: "bitshuffle",
    32013: "zfp",
    32015: "zstd",
    32017: "sz",
    32018: "fcidecomp",
    32024: "sz3",
    32026: "blosc2",
    32028: "sperr",
}
