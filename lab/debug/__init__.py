"""A case's environment by hand: a shell in it, or its script under gdb."""
