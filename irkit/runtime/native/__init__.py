"""The Numba back end. `planner.py` takes a graph through these folders, in this order:

graph     fixes the shapes, and fuses nodes that one kernel can do together
lower     turns each node into tile ops
tile_ops  pieces of arithmetic that can make any box of their output
schedule  orders them, joins them into fused groups, cuts those into tiles and places every buffer
execute   runs the table of kernel calls that results
"""
