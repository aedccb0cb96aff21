"""Estimate the builds, runs and time that a bisect would take, for `lab bisect --dry-run`."""

from dataclasses import replace
from itertools import pairwise
from statistics import mean

from lab.bisect.confirm import without_shortcuts
from lab.bisect.costs import estimate_costs
from lab.bisect.driver import first_prober
from lab.bisect.finding import make_search
from lab.bisect.journal import Journal, scratch_journal
from lab.bisect.request import Request
from lab.bisect.runner import DryRunner
from lab.bisect.search.estimate import Estimate, estimate
from lab.bisect.search.line import build_seconds
from lab.bisect.spaces import Space, between_commits, open_space
from lab.settings import Settings

_RUNS_FOR_SUSPECTS, _RUNS_FOR_PROOF = 10, 11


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
        likely_seconds=wheels.seconds + mean(part.likely_seconds for part in parts),
        suspect_seconds=wheels.seconds + mean(part.suspect_seconds for part in parts),
        suspect_proved_seconds=wheels.seconds + mean(x.suspect_proved_seconds for x in parts),
    )


def _estimate_space(request: Request, space: Space, journal: Journal) -> Estimate:
    if len(refs := space.line()) == 1:
        return Estimate()
    prober = first_prober(request, space, journal, DryRunner)
    search = make_search(prober)
    line, costs = search.line(refs), search.costs()
    expected = estimate(line, costs, search.confidence, prober.runs_per_probe)
    if not (space.compiles and expected.unbuilt + (prober.runner.profile != space.final_profile)):
        return expected
    # The proof builds one commit from the nearest such build, and then its neighbour.
    final = estimate_costs(without_shortcuts(prober.runner))
    builds = build_seconds(line, final)
    pair = mean(builds) + (final.link if any(builds) else 0) + _RUNS_FOR_PROOF * costs.run
    # A signature that is learnt from the bad end has to be seen on a final build there too.
    bad_end = builds[-1] if prober.learns_signature() else 0
    proof = pair + bad_end if prober.runner.profile != space.final_profile else 0
    suspect = _RUNS_FOR_SUSPECTS * costs.run if prober.may_be_flaky else 0
    return replace(
        expected,
        seconds=expected.seconds + suspect + proof,
        likely_seconds=expected.seconds + suspect,
        suspect_seconds=suspect,
        suspect_proved_seconds=suspect and suspect + pair,
    )
