"""Derives a run's outcome, signature and verdict from its output. Everything here is pure."""
