"""What a search would take, by playing it through for culprits spread over the line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mean

from lab.bisect.search.evidence import Probe, State
from lab.bisect.search.find import find
from lab.bisect.search.graph import chain
from lab.bisect.search.line import Costs, Line, build_seconds
from lab.bisect.search.narrow import Search

_REHEARSALS = 8


@dataclass(frozen=True)
class Estimate:
    """Means over the rehearsals, in which every ref can be tested and no hint helps."""

    builds: float
    most_builds: int
    runs: float
    seconds: float


def estimate(line: Line, costs: Costs, confidence: float | None) -> Estimate:
    suspects = [at + 1 for at, change in enumerate(line.diffs) if change.python or change.native]
    suspects = suspects or [len(line.diffs)]
    spread = {
        suspects[(2 * i + 1) * len(suspects) // (2 * _REHEARSALS)] for i in range(_REHEARSALS)
    }
    rehearsals = [_rehearse(line, costs, confidence, culprit) for culprit in spread]
    builds = [sum(seconds > 0 for seconds in rehearsal) for rehearsal in rehearsals]
    runs, building = mean(map(len, rehearsals)), mean(map(sum, rehearsals))
    return Estimate(mean(builds), max(builds), runs, building + runs * costs.run)


def _rehearse(line: Line, costs: Costs, confidence: float | None, culprit: int) -> list[float]:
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
