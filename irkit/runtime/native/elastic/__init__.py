"""One program for every length of a sentence or a cache.

Each tensor gets room for a capacity on its open axes, and a call uses only the corner that its own sizes give. So the
addresses stay, and a new length changes only counts in the table of calls.

caches      finds the inputs that a decoder appends to
probes      guesses which input axes share a size, and gives each such size a number that marks it
stretching  says which ops are right on a corner
batches     undoes the merging of the batch with the length
attention   makes one node of attention that is spelled out
prologue    works out sizes and masks in NumPy, before each call
template    binds the graph to a probe, and splits it into a prologue for NumPy and a body for the kernels
executor    checks each call against the template, and runs it
"""
