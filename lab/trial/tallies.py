"""How many of a trial's runs ended in each way."""

from collections import Counter
from dataclasses import dataclass, field

from lab.case.fields import Verdict
from lab.case.model import Signature
from lab.outcome.model import Outcome
from lab.outcome.signature import signature_of
from lab.result import Tally

_Way = tuple[Verdict, Signature | None]


@dataclass
class Tallies:
    _runs: Counter[_Way] = field(default_factory=Counter)
    _first: dict[_Way, str | None] = field(default_factory=dict)

    def add(self, verdict: Verdict, outcome: Outcome) -> None:
        way = verdict, signature_of(outcome)
        self._runs[way] += 1
        self._first.setdefault(way, None if outcome.kind == "ok" else outcome.headline)

    def counted(self) -> tuple[Tally, ...]:
        """The most common first."""
        return tuple(
            Tally(runs=runs, verdict=way[0], failure=self._first[way])
            for way, runs in self._runs.most_common()
        )
