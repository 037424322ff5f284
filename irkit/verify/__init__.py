"""The one comparison of tensors, and the proof that every edit shares."""
