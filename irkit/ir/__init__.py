"""The file format and the graph. Nothing here knows what an op means."""
