"""Narrow a sequence of refs down to a ref that passes and the nearest ref that reproduces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from lab.bisect.search.choose import choose
from lab.bisect.search.evidence import Evidence, Probe, State
from lab.bisect.search.line import Costs, Diff, SearchLine

# Once a failure is known to be flaky, the good bound is rerun until the chance that its passes were
# luck is at most this value. Only then does the search rely on it to choose the next build.
_MAX_LUCKY_PASS_CHANCE = 0.05


@dataclass
class Search:
    """The callbacks, options and evidence of one bisect search.

    The `run`, `diffs` and `costs` callbacks are the search's only access to the outside world.
    """

    # Runs each probe once, in parallel if possible, and returns the verdicts.
    run: Callable[[Sequence[Probe]], Sequence[State]]
    # Returns the change between each pair of adjacent refs.
    diffs: Callable[[Sequence[str]], Sequence[Diff]]
    costs: Callable[[], Costs]
    evidence: Evidence = field(default_factory=Evidence)
    # The required confidence in the answer. It is None if verdicts cannot be flaky, as with a build
    # failure.
    confidence: float | None = 0.99
    # The minimum number of times that the good bound must pass.
    repeat: int = 1
    jobs: int = 1
    hints: bool = True

    def run_and_record(self, probes: Sequence[Probe]) -> None:
        for probe, state in zip(probes, self.run(probes), strict=True):
            self.evidence.add(probe, state)

    def state_of(self, ref: str) -> State:
        """Return the verdict of `ref`, running it first if it has never been run."""
        while (state := self.evidence.state(ref)) is None:
            self.run_and_record([Probe(ref)])
        return state

    def rerun(self, ref: str) -> None:
        """Run `ref` again, once for each parallel job."""
        self.run_and_record([Probe(ref)] * self.jobs)

    def confirmed_state(self, ref: str) -> State:
        """Return the verdict of `ref`, rerunning a pass until the required confidence is met."""
        while self.state_of(ref) == "passed" and not self._is_confident(ref):
            self.rerun(ref)
        return self.state_of(ref)

    def _is_confident(self, ref: str) -> bool:
        if self.confidence is None:
            return True
        enough = self.evidence.count(ref, "passed") >= self.repeat
        return enough and self.evidence.error_chance(ref) <= 1 - self.confidence

    def line(self, refs: Sequence[str]) -> SearchLine:
        return SearchLine(refs, self.diffs(refs))


def bracket(line: SearchLine, evidence: Evidence) -> tuple[int, int]:
    """Return the positions of the last ref that passed and the first later ref that reproduced.

    If no ref has passed, the first position is the good end. If a bug was fixed and came back,
    these positions enclose the change that explains the bad end.
    """
    states = {line.position[r]: evidence.state(r) for r in evidence.runs if r in line.position}
    low = max((at for at, state in states.items() if state == "passed"), default=0)
    return low, min(at for at, state in states.items() if state == "reproduced" and at > low)


def narrow(line: SearchLine, search: Search) -> tuple[int, int]:
    """Run probes until the range cannot shrink further, and return the positions of its two bounds.

    The lower bound has passed, unless it is the good end and that end turned out not to pass.
    """
    evidence = search.evidence
    while True:
        low, high = bracket(line, evidence)
        good = line.refs[low]
        flaky = evidence.hits_and_misses()[1] > 0
        passed = evidence.state(good) == "passed"
        if flaky and passed and evidence.miss_chance(good) > _MAX_LUCKY_PASS_CHANCE:
            search.rerun(good)
        elif probes := choose(
            line, (low, high), evidence, search.costs(), jobs=search.jobs, hints=search.hints
        ):
            search.run_and_record(probes)
        elif evidence.count(line.refs[high], "reproduced") < evidence.required_reproductions:
            search.rerun(line.refs[high])
        elif search.confirmed_state(good) == "passed" or low == 0:
            return low, high
