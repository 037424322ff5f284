"""What a file says of itself, without running it: costs, a summary and lint."""
