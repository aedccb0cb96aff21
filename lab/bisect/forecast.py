"""Estimate the builds, runs and time that a bisect would take, for `lab bisect --dry-run`."""

from dataclasses import replace
from itertools import pairwise
from statistics import mean

from lab.bisect.driver import first_prober
from lab.bisect.finding import make_search
from lab.bisect.journal import Journal, scratch_journal
from lab.bisect.request import Request
from lab.bisect.runner import DryRunner
from lab.bisect.search.estimate import Estimate, estimate
from lab.bisect.spaces import Space, between_commits, open_space
from lab.settings import Settings


def forecast(request: Request, settings: Settings) -> Estimate:
    """Estimate the cost of a bisect without running anything or changing its saved state."""
    with scratch_journal() as journal:
        space = open_space(request, settings, journal)
        wheels = _estimate_space(request, space, journal)
        if space.compiles or not (request.commits and wheels.candidates):
            return wheels
        # The search continues with the commits between one pair of adjacent releases, and every
        # pair is equally likely.
        pairs = [replace(request, good=good, bad=bad) for good, bad in pairwise(space.line())]
        parts = [_estimate_space(x, between_commits(x, settings, journal), journal) for x in pairs]
    return Estimate(
        candidates=sum(part.candidates for part in parts),
        unbuilt=sum(part.unbuilt for part in parts),
        builds=mean(part.builds for part in parts),
        most_builds=max(part.most_builds for part in parts),
        runs=wheels.runs + mean(part.runs for part in parts),
        seconds=wheels.seconds + mean(part.seconds for part in parts),
    )


def _estimate_space(request: Request, space: Space, journal: Journal) -> Estimate:
    if len(refs := space.line()) == 1:
        return Estimate()
    prober = first_prober(request, space, journal, DryRunner)
    search = make_search(prober)
    return estimate(search.line(refs), search.costs(), search.confidence, prober.runs_per_probe)
