"""Render the report of a bisect as JSON, as Markdown and as an HTML page."""
