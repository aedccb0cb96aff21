"""Splits a report into prose, code and logs, and repairs the damage that email did to them."""
