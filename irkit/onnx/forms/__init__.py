"""One form for each op: it takes the parsed op and its operands, and returns its outputs."""
