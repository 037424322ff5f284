"""Images and tensor files in, and pictures of results out."""
