"""The benchmarks time first passes, so the disk cache is off for them and for the commands that they start."""

import os

os.environ["H5NC_DISK_CACHE_MB"] = "0"
