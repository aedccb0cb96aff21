"""Compile a TVM source tree, and cache the result so that it is never compiled twice."""
