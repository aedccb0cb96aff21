"""Narrow one line down to a ref that passes and the nearest one that reproduces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from lab.bisect.search.choose import choose
from lab.bisect.search.evidence import Evidence, Probe, State
from lab.bisect.search.line import Costs, Diff, SearchLine

# Once a failure is known to be flaky, no build is spent on the word of a pass that is more likely
# than this to be luck.
_LUCK_WORTH_A_BUILD = 0.05


@dataclass
class Search:
    """The first three fields are its only windows on the world."""

    # Runs each probe once, at the same time if possible.
    run: Callable[[Sequence[Probe]], Sequence[State]]
    # What differs between each two neighbours.
    diffs: Callable[[Sequence[str]], Sequence[Diff]]
    costs: Callable[[], Costs]
    evidence: Evidence = field(default_factory=Evidence)
    # None where a verdict cannot be flaky, as with a build that fails.
    confidence: float | None = 0.99
    # The fewest passes that an answer may rest on.
    repeat: int = 1
    jobs: int = 1
    hints: bool = True

    def ask(self, probes: Sequence[Probe]) -> None:
        for probe, state in zip(probes, self.run(probes), strict=True):
            self.evidence.add(probe, state)

    def look(self, ref: str) -> State:
        """The state of `ref`, which is run if it never has been."""
        while (state := self.evidence.state(ref)) is None:
            self.ask([Probe(ref)])
        return state

    def again(self, ref: str) -> None:
        self.ask([Probe(ref)] * self.jobs)

    def settle(self, ref: str) -> State:
        """The state of `ref`, which is run until a pass is as sure as the answer has to be."""
        while self.look(ref) == "passed" and not self._sure(ref):
            self.again(ref)
        return self.look(ref)

    def _sure(self, ref: str) -> bool:
        if self.confidence is None:
            return True
        enough = self.evidence.count(ref, "passed") >= self.repeat
        return enough and self.evidence.doubt(ref) <= 1 - self.confidence

    def line(self, refs: Sequence[str]) -> SearchLine:
        return SearchLine(refs, self.diffs(refs))


def bracket(line: SearchLine, evidence: Evidence) -> tuple[int, int]:
    """The last ref that passed, or else the good end, and the first after it that reproduced.

    Where a bug comes, goes and comes back, this is the change that explains the bad end.
    """
    states = {line.position[r]: evidence.state(r) for r in evidence.runs if r in line.position}
    low = max((at for at, state in states.items() if state == "passed"), default=0)
    return low, min(at for at, state in states.items() if state == "reproduced" and at > low)


def narrow(line: SearchLine, search: Search) -> tuple[int, int]:
    """The tightest bracket. Its low side passed, unless it is a good end that is not good."""
    evidence = search.evidence
    while True:
        low, high = bracket(line, evidence)
        good = line.refs[low]
        flaky = evidence.hits_and_misses()[1] > 0
        passed = evidence.state(good) == "passed"
        if flaky and passed and evidence.miss_chance(good) > _LUCK_WORTH_A_BUILD:
            search.again(good)
        elif probes := choose(
            line, (low, high), evidence, search.costs(), jobs=search.jobs, hints=search.hints
        ):
            search.ask(probes)
        elif evidence.count(line.refs[high], "reproduced") < evidence.proof:
            search.again(line.refs[high])
        elif search.settle(good) == "passed" or low == 0:
            return low, high
