"""A report becomes a case: `sources`, then `text`, then `facts`, then the draft."""
