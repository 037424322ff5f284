"""The rewrites of IR v10 and v11 ops."""
