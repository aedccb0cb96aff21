"""Sentences and logs make claims about versions, and `stated` settles them."""
