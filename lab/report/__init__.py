"""Render results for people and CI systems, as JUnit XML, Markdown and HTML."""
