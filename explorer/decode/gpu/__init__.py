"""The GPU device. docs/gpu.md describes it.

`worker`, `filters`, `kernels` and `nvcomp` run in a process of their own, which owns the card. The rest
runs in the caller's, and imports CuPy only for arrays that the caller wants on the card or has there.
"""
