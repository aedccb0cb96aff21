"""What the runs so far have shown, and how far a pass can be trusted.

A reproduction is proof. A pass is not, since the failure may be flaky, so the only way to name a
wrong commit is for one that has the bug to pass every time it is run. This module bounds that
chance, assuming that the failure has one rate on all the commits that have it.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

State = Literal["passed", "reproduced", "failed", "unbuildable"]
UNTESTABLE = ("failed", "unbuildable")

# The chance of being fooled is an average over all rates, and rare failures fare worse than that.
# In simulation, this margin keeps those of 10% to 30% within the stated confidence too.
_MARGIN = 2


class Probe(NamedTuple):
    """A ref to run. With `library`, it is a hint: its Python runs on that commit's library."""

    ref: str
    library: str | None = None


@dataclass
class Evidence:
    runs: dict[str, Counter[State]] = field(default_factory=dict)
    hints: dict[Probe, State] = field(default_factory=dict)
    # What a wheel did, under the commit at which it left the line. These are hints too.
    wheels: dict[str, State] = field(default_factory=dict)
    # The reproductions that prove the bug. One does, unless a busy machine can cause it too.
    proof: int = 1

    def add(self, probe: Probe, state: State) -> None:
        if probe.library is None:
            self.runs.setdefault(probe.ref, Counter())[state] += 1
        else:
            self.hints[probe] = state

    def state(self, ref: str) -> State | None:
        """None if `ref` has not been run as its own tree."""
        if not (tally := self.runs.get(ref)):
            return None
        if tally["reproduced"] >= min(self.proof, tally.total()):
            return "reproduced"
        if 2 * tally["passed"] >= tally.total():  # so a stray failure takes no pass away
            return "passed"
        return "unbuildable" if tally["unbuildable"] else "failed"

    def count(self, ref: str, state: State) -> int:
        return self.runs[ref][state] if ref in self.runs else 0

    def total(self) -> int:
        return sum(tally.total() for tally in self.runs.values())

    def hits_and_misses(self) -> tuple[int, int]:
        """Reproductions and passes, over all the refs that are known to have the bug."""
        tallies = [tally for ref, tally in self.runs.items() if self.state(ref) == "reproduced"]
        return sum(t["reproduced"] for t in tallies), sum(t["passed"] for t in tallies)

    def miss_chance(self, ref: str) -> float:
        """The chance that a ref with the bug would pass as often as `ref` has.

        The rate is itself only estimated, so this averages over its Beta posterior. The prior leans
        towards rare failures: a ref is run until it reproduces, which flatters the measured rate.
        """
        hits, misses = self.hits_and_misses()
        passes = self.count(ref, "passed")
        strays = self.count(ref, "reproduced")
        chance = math.exp(_log_beta(hits, misses + passes + 1) - _log_beta(hits, misses + 1))
        return min(1.0, chance * (1 + passes) ** strays)

    def doubt(self, ref: str) -> float:
        """The chance that an answer resting on the passes of `ref` is wrong.

        Each ref that turned out to have the bug was one more chance to be fooled.
        """
        chances = 1 + sum(1 for tally in self.runs.values() if tally["reproduced"])
        return min(1.0, _MARGIN * chances * self.miss_chance(ref))


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
