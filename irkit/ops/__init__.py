"""The table of IR v10 and v11 ops: attributes, shape rules and plain NumPy definitions."""
