"""Native code, written with Numba. Kernels see addresses and integers, never layers.

`processor`, `records`, `library` and `cache` are all that a run imports. The rest is in `source`, which is imported,
with Numba, only when a kernel is not in the cache.
"""
