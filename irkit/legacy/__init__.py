"""IR v2 to v7: what each layer means, defined once, by rewriting it as IR v11 ops."""
