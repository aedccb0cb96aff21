"""Shrink a failing case to a smaller one that shows the same bug."""
