"""Looks inside a running model: where the numbers go wrong, and where the time goes."""
