"""Tally the verdicts of a bisect's runs, and compute how far a pass can be trusted.

A reproduction proves that a commit has the bug. A pass does not prove the opposite, because the
failure may be flaky. The search can therefore blame the wrong commit only if a commit with the bug
passes every time it is run. This module bounds that chance, assuming that the failure occurs at the
same rate on every commit that has the bug.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

State = Literal["passed", "reproduced", "failed", "unbuildable"]
UNTESTABLE = ("failed", "unbuildable")

# The computed chance of a wrong answer is an average over all failure rates, and rare failures do
# worse than the average. In simulation, this factor also keeps failures that occur in 10% to 30% of
# runs within the stated confidence.
_SAFETY_FACTOR = 2


class Probe(NamedTuple):
    """A commit or version to test.

    If `library` is set, the probe is only a hint: the Python code of `ref` runs on the native
    library that was built from the commit `library`.
    """

    ref: str
    library: str | None = None


@dataclass
class Evidence:
    """The verdicts that a bisect has collected so far, from real probes and from hints."""

    runs: dict[str, Counter[State]] = field(default_factory=dict)
    hints: dict[Probe, State] = field(default_factory=dict)
    # The verdict of each release's wheel, keyed by the commit at which the release branched off.
    # These are hints too.
    wheels: dict[str, State] = field(default_factory=dict)
    # How many reproductions prove that a ref has the bug. One is enough, unless a busy machine can
    # cause the same failure.
    required_reproductions: int = 1

    def add(self, probe: Probe, state: State) -> None:
        if probe.library is None:
            self.runs.setdefault(probe.ref, Counter())[state] += 1
        else:
            self.hints[probe] = state

    def state(self, ref: str) -> State | None:
        """Return the overall verdict of the runs of `ref`, or None if it has run only as a hint."""
        if not (tally := self.runs.get(ref)):
            return None
        if tally["reproduced"] >= min(self.required_reproductions, tally.total()):
            return "reproduced"
        # Passing half of the runs is enough, so that one stray failure does not cancel a pass.
        if 2 * tally["passed"] >= tally.total():
            return "passed"
        return "unbuildable" if tally["unbuildable"] else "failed"

    def count(self, ref: str, state: State) -> int:
        return self.runs[ref][state] if ref in self.runs else 0

    def total(self) -> int:
        return sum(tally.total() for tally in self.runs.values())

    def hits_and_misses(self) -> tuple[int, int]:
        """Return the total reproductions and total passes of the refs known to have the bug."""
        tallies = [tally for ref, tally in self.runs.items() if self.state(ref) == "reproduced"]
        return sum(t["reproduced"] for t in tallies), sum(t["passed"] for t in tallies)

    def miss_chance(self, ref: str) -> float:
        """Return the probability that a ref with the bug would pass as many times as `ref` has.

        The failure rate is only an estimate, so this averages over its Beta posterior. The prior
        leans towards rare failures, because running a ref until it reproduces inflates the measured
        rate.
        """
        hits, misses = self.hits_and_misses()
        passes = self.count(ref, "passed")
        stray_reproductions = self.count(ref, "reproduced")
        chance = math.exp(_log_beta(hits, misses + passes + 1) - _log_beta(hits, misses + 1))
        return min(1.0, chance * (1 + passes) ** stray_reproductions)

    def error_chance(self, ref: str) -> float:
        """Return the probability that an answer is wrong if it relies on the passes of `ref`.

        The probability grows with each ref that reproduced, because each of those refs could also
        have passed by luck and misled the search.
        """
        opportunities = 1 + sum(1 for tally in self.runs.values() if tally["reproduced"])
        return min(1.0, _SAFETY_FACTOR * opportunities * self.miss_chance(ref))


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
