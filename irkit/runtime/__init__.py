"""Runs models: prepares the graph, then hands it to the NumPy definitions or to the kernels."""
