"""Edits of a model in its own IR version, and the proof that they keep its numbers."""
