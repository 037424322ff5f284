"""The kernels themselves. Each takes one record of `irkit.kernels.records`."""
