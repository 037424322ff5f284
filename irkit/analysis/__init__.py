"""What a file says of itself, without running it: its dataflow, its costs and a summary."""
