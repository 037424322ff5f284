"""Finds where a model's numbers go wrong."""
