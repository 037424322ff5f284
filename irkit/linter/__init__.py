"""Finds what is wrong with a file, whatever the device. The name leaves `irkit.lint` to the function."""
