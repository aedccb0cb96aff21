"""Extracts software versions from a bug report.

Sentences and logs each yield claims about versions, and `stated` picks one value for each piece of
software.
"""
