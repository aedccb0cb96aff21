"""What a search would take, by playing it through for culprits spread over the line."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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


@dataclass
class _Rehearsal:
    line: Line
    prices: Costs
    culprit: int
    builds: list[float] = field(default_factory=list)

    def run(self, probes: Sequence[Probe]) -> list[State]:
        places = [self.line.position[probe.ref] for probe in probes]
        for at in places:
            self.builds.append(build_seconds(self.line, self.prices)[at])
            self.prices = replace(self.prices, built=self.prices.built | {self.line.refs[at]})
        return ["reproduced" if at >= self.culprit else "passed" for at in places]

    def play(self, confidence: float | None) -> None:
        refs, diffs = self.line.refs, self.line.diffs
        search = Search(
            self.run, lambda _: diffs, lambda: self.prices, confidence=confidence, hints=False
        )
        find(chain(refs), refs[0], refs[-1], search)


def estimate(line: Line, costs: Costs, confidence: float | None) -> Estimate:
    suspects = [at + 1 for at, change in enumerate(line.diffs) if change.python or change.native]
    suspects = suspects or [len(line.diffs)]
    spread = {
        suspects[(2 * i + 1) * len(suspects) // (2 * _REHEARSALS)] for i in range(_REHEARSALS)
    }
    rehearsals = [_Rehearsal(line, costs, culprit) for culprit in spread]
    for rehearsal in rehearsals:
        rehearsal.play(confidence)
    builds = [sum(seconds > 0 for seconds in rehearsal.builds) for rehearsal in rehearsals]
    runs = mean(len(rehearsal.builds) for rehearsal in rehearsals)
    building = mean(sum(rehearsal.builds) for rehearsal in rehearsals)
    return Estimate(mean(builds), max(builds), runs, building + runs * costs.run)
