"""Fetches a report and its attachments."""
