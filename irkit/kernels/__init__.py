"""Native code, written with Numba. Kernels see addresses and integers, never layers.

The kernels themselves are in `source`, which is imported, with Numba, only when one is not in the cache.
"""
