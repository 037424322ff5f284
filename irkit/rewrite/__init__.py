"""Exact ways to write one op as others, and the driver that applies them. Conversion and fitting share them."""
