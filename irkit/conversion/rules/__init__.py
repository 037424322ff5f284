"""Exact ways to say one op in others. Lowering to an old release and fitting to a device share them."""
