"""What the CPU's benchmarks need of the package's internals. They time only its public names."""

import os

from explorer.decode.cache import cache
from explorer.decode.kernels.library import library


def empty_cache():
    cache.clear()


def wait_for_kernels():
    """Loading the compiled kernels counts as an import, which is not timed."""
    library.wait()


def use_disk_cache(location):
    """Turns it on, in another folder than the user's."""
    from explorer.disk_cache import folder  # Earlier commits, on which the other benchmarks run, lack it.

    del os.environ["H5NC_DISK_CACHE_MB"]
    folder.location = lambda: str(location)
