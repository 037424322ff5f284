"""One module for each family of ops. The table imports them all."""
