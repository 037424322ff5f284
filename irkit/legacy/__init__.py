"""IR v2 to v7: what each layer means, said once in IR v11 ops."""
