"""Export a failing case as a bug report and a folder that reproduces the failure without lab."""
