"""The Numba back end.

binding   fixes the shapes, and folds what depends only on them
rules     say each op as tile ops: pieces of arithmetic that can make any box of their output
fusion    joins tile ops into fused groups, and cuts each fused group into tiles that stay in cache
assembly  places the buffers and writes the table of kernel calls
program   runs that table
"""
