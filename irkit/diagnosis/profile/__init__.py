"""Finds where a model's time goes."""
