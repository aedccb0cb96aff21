"""What a search would take, by playing it through for culprits spread over the line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from statistics import mean

from lab.bisect.search.evidence import Probe, State
from lab.bisect.search.find import find
from lab.bisect.search.graph import chain
from lab.bisect.search.line import Costs, SearchLine, build_seconds
from lab.bisect.search.narrow import Search

_REHEARSALS = 8


@dataclass(frozen=True)
class Estimate:
    """The last four are over the rehearsals, in which every ref can be tested and no hint helps."""

    candidates: int = 0
    unbuilt: int = 0  # the different native libraries on the line that do not exist yet
    builds: float = 0
    most_builds: int = 0
    runs: float = 0
    seconds: float = 0


def estimate(
    line: SearchLine, costs: Costs, confidence: float | None, runs_each: int = 1
) -> Estimate:
    suspects = [at + 1 for at, change in enumerate(line.diffs) if change.python or change.native]
    suspects = suspects or [len(line.diffs)]
    spread = {
        suspects[(2 * i + 1) * len(suspects) // (2 * _REHEARSALS)] for i in range(_REHEARSALS)
    }
    rehearsals = [_rehearse(line, costs, confidence, culprit) for culprit in spread]
    builds = [sum(seconds > 0 for seconds in rehearsal) for rehearsal in rehearsals]
    runs = mean(map(len, rehearsals)) * runs_each
    seconds = mean(map(sum, rehearsals)) + runs * costs.run
    unbuilt = set(compress(line.libraries, build_seconds(line, costs)))
    return Estimate(len(line.diffs), len(unbuilt), mean(builds), max(builds), runs, seconds)


def _rehearse(
    line: SearchLine, costs: Costs, confidence: float | None, culprit: int
) -> list[float]:
    """For each run of the search, the seconds that its build takes."""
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
