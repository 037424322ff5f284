"""What a device will refuse, and where to cut. The rules are data, in `devices/*.toml`."""
