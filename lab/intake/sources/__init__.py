"""Fetches a bug report and its attachments."""
