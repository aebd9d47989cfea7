"""The two things that the CPU's benchmarks need of the package's internals. They time only its public names."""

from explorer.decode.cache import cache
from explorer.decode.kernels.library import library


def empty_cache():
    cache.clear()


def wait_for_kernels():
    """Loading the compiled kernels counts as an import, which is not timed."""
    library.wait()
