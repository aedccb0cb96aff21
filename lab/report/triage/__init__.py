"""The findings of `lab triage`, and their rendering as a reply and as a page."""
