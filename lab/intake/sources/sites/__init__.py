"""Each module here is a site that reports come from.

It has `fetch(source, settings, sites)`, which gives the reporter's own posts as one text, or None
if `source` is not of that site, and `uploads(sites)`, a pattern for the addresses of its files.
"""

from lab.intake.sources.sites import forum, github

ALL_SITES = (forum, github)
