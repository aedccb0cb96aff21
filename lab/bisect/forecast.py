"""`--dry-run`: what a bisect would take."""

from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import mean

from lab.bisect.driver import first_prober
from lab.bisect.finding import search_with
from lab.bisect.journal import Journal, scratch_journal
from lab.bisect.request import Request
from lab.bisect.search.estimate import Estimate, estimate
from lab.bisect.search.line import build_seconds
from lab.bisect.spaces import Space, between_commits, open_space
from lab.settings import Settings


@dataclass(frozen=True)
class Forecast:
    candidates: int
    # The different native libraries on the line that do not exist yet.
    unbuilt: int
    expected: Estimate


def forecast(request: Request, settings: Settings) -> Forecast:
    """It runs nothing, and leaves a saved bisect as it is."""
    with scratch_journal() as journal:
        space = open_space(request, settings, journal)
        wheels = _of_space(request, space, journal)
        if space.compiles or not (request.commits and wheels.candidates):
            return wheels
        # The search goes on between one pair of releases, and any pair is as likely.
        pairs = [replace(request, good=good, bad=bad) for good, bad in pairwise(space.line())]
        parts = [_of_space(x, between_commits(x, settings, journal), journal) for x in pairs]
    more = [part.expected for part in parts]
    expected = Estimate(
        builds=mean(each.builds for each in more),
        most_builds=max(each.most_builds for each in more),
        runs=wheels.expected.runs + mean(each.runs for each in more),
        seconds=wheels.expected.seconds + mean(each.seconds for each in more),
    )
    return Forecast(sum(x.candidates for x in parts), sum(x.unbuilt for x in parts), expected)


def _of_space(request: Request, space: Space, journal: Journal) -> Forecast:
    if len(refs := space.line()) == 1:
        return Forecast(0, 0, Estimate(0, 0, 0, 0))
    prober = first_prober(request, space, journal)
    search = search_with(prober)
    line, costs = search.line(refs), search.costs()
    expected = estimate(line, costs, search.confidence)
    more = expected.runs * (prober.runs_per_probe - 1)
    expected = replace(
        expected, runs=expected.runs + more, seconds=expected.seconds + more * costs.run
    )
    prices = zip(line.libraries, build_seconds(line, costs), strict=True)
    return Forecast(len(refs) - 1, len({library for library, price in prices if price}), expected)
