"""Tells a report's prose, code and logs apart, and mends what mail did to them."""
