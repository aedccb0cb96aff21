"""Resolve a case's pins to a lock, and install the lock as the layers of an environment."""
