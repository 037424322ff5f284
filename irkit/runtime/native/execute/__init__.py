"""Runs a finished program."""
