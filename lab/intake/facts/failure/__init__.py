"""Derives a signature from the failure that a bug report describes.

The signature is marked as a guess until a run has reproduced it.
"""
