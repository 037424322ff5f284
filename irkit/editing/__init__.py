"""`irkit.edit` and `irkit.join`: the public face of the builders and of shape inference."""
