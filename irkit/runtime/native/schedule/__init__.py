"""Orders tile ops, joins them into fused groups, cuts those into tiles, and gives every buffer its place."""
