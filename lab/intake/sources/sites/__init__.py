"""The sites that bug reports are fetched from, one module for each site.

Each module defines two functions. `fetch(source, settings, sites)` returns the reporter's own posts
as one text, or None if `source` does not belong to the site. `uploads(sites)` returns a regular
expression that matches the URLs of files uploaded to the site.
"""

from lab.intake.sources.sites import forum, github

ALL_SITES = (forum, github)
