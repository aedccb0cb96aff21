"""Turns a bug report into a case.

`sources` fetches the report, `text` splits it into prose, code and output, and `facts` extracts the
versions, the script and the failure. The results are collected in a `Draft`.
"""
