"""Extracts the versions, the script and the failure from a parsed bug report."""
