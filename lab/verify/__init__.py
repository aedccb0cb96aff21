"""Check that a fix works: each target must fail before it and pass after it."""
