"""Estimate the cost of a search by simulating it for culprits spread evenly over the range."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from statistics import mean

from lab.bisect.search.evidence import Probe, State
from lab.bisect.search.find import find
from lab.bisect.search.graph import chain
from lab.bisect.search.line import Costs, SearchLine, build_seconds
from lab.bisect.search.narrow import Search

_SIMULATIONS = 8


@dataclass(frozen=True)
class Estimate:
    """The expected cost of a bisect, which `--dry-run` prints.

    `builds`, `runs` and `seconds` are means over simulated searches, and `most_builds` is the
    maximum. The simulations assume that every ref can be tested and that no hint helps.
    """

    candidates: int = 0
    # The number of distinct native libraries in the range that have not been built yet.
    unbuilt: int = 0
    builds: float = 0
    most_builds: int = 0
    runs: float = 0
    seconds: float = 0  # until the answer is proved
    likely_seconds: float = 0  # until quick builds point to a commit
    # If a suspect's Python alone makes the change: until it is named, and until it is proved.
    suspect_seconds: float = 0
    suspect_proved_seconds: float = 0


def estimate(
    line: SearchLine, costs: Costs, confidence: float | None, runs_each: int = 1
) -> Estimate:
    suspects = [at + 1 for at, change in enumerate(line.diffs) if change.python or change.native]
    suspects = suspects or [len(line.diffs)]
    culprits = {
        suspects[(2 * i + 1) * len(suspects) // (2 * _SIMULATIONS)] for i in range(_SIMULATIONS)
    }
    simulations = [_simulate(line, costs, confidence, culprit) for culprit in culprits]
    builds = [sum(seconds > 0 for seconds in simulation) for simulation in simulations]
    runs = mean(map(len, simulations)) * runs_each
    seconds = mean(map(sum, simulations)) + runs * costs.run
    unbuilt = set(compress(line.libraries, build_seconds(line, costs)))
    return Estimate(
        len(line.diffs), len(unbuilt), mean(builds), max(builds), runs, seconds, seconds
    )


def _simulate(
    line: SearchLine, costs: Costs, confidence: float | None, culprit: int
) -> list[float]:
    """Simulate a search with the culprit at position `culprit`, and return each run's build time.

    The times are in seconds, and are zero for runs that need no build.
    """
    builds = []

    def run(probes: Sequence[Probe]) -> list[State]:
        nonlocal costs
        for ref, _ in probes:
            builds.append(build_seconds(line, costs)[line.position[ref]])
            costs = replace(costs, built=costs.built | {ref})
        return ["reproduced" if line.position[ref] >= culprit else "passed" for ref, _ in probes]

    search = Search(run, lambda _: line.diffs, lambda: costs, confidence=confidence, hints=False)
    find(chain(line.refs), line.refs[0], line.refs[-1], search)
    return builds
