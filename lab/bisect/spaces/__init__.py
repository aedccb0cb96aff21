"""Spaces, the ordered versions to bisect: TVM's releases, its commits, or one pin's versions.

To add a kind of space, write one module in this package and list its function in `_KINDS`.
"""

from lab.bisect.journal import Journal
from lab.bisect.request import Request
from lab.bisect.spaces.base import Space
from lab.bisect.spaces.commits import between_commits
from lab.bisect.spaces.pins import between_pins
from lab.bisect.spaces.releases import between_releases
from lab.settings import Settings

__all__ = ["Space", "between_commits", "open_space"]

# Each function returns None for a request that it does not handle. `between_commits` handles every
# request, so it comes last.
_KINDS = (between_pins, between_releases, between_commits)


def open_space(request: Request, settings: Settings, journal: Journal) -> Space:
    space = next(filter(None, (kind(request, settings, journal) for kind in _KINDS)))
    space.may_compile = not request.no_build
    return space
