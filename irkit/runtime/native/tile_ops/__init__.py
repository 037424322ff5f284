"""Tile ops: pieces of arithmetic that can make any box of their output with a few kernel calls."""
