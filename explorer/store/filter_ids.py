"""The ids of filters. HDF5's have 16 bits, so those that only Zarr has lie above them."""

DEFLATE, SHUFFLE, FLETCHER32, BZIP2, LZF, BLOSC, BITSHUFFLE, ZSTD = 1, 2, 3, 307, 32000, 32001, 32008, 32015
GZIP, CRC32C, SIZED_LZ4, OTHER = range(2**16, 2**16 + 4)
"""`SIZED_LZ4` is one block behind its decoded size. `OTHER` is any codec that is left to zarr-python."""
