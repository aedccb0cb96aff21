"""Compiling a tree, and the caches that keep it from being compiled twice."""
