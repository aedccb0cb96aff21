"""The case format, and the code that finds and loads cases."""
