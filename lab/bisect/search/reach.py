"""How far from a library other commits' Python still runs on it, and what the limit tells."""

from collections.abc import Iterator
from dataclasses import dataclass

from lab.bisect.search.evidence import UNTESTABLE, Evidence, State
from lab.bisect.search.line import SearchLine


@dataclass(frozen=True)
class Reach:
    """In one direction from one ref. Places are positions on the line."""

    # The packages that have run on the library.
    tried: set[int]
    # The farthest place whose Python gave a verdict, and the nearest beyond it that gave none.
    works: int
    fails: int | None
    # Up to `works` it behaves as the ref does. Then what it does at `fails`, else None.
    turns_to: State | None

    def between(self, line: SearchLine) -> list[int]:
        """The diffs that change Python between the two places."""
        low, high = sorted((self.works, self.works if self.fails is None else self.fails))
        return [at for at in range(low, high) if line.diffs[at].python]


def reach_of(line: SearchLine, origin: int, direction: int, evidence: Evidence) -> Reach:
    own = evidence.state(line.refs[origin])
    states = {
        line.position[ref]: state
        for (ref, library), state in evidence.hints.items()
        if ref in line.position and library in line.position
        if line.libraries[line.position[library]] == line.libraries[origin]
    }
    tried = {line.packages[at] for at in (origin, *states)}
    ahead = sorted((at for at in states if (at - origin) * direction > 0), reverse=direction < 0)
    works = [origin, *(at for at in ahead if states[at] not in UNTESTABLE)][-1]
    fails = next((at for at in ahead if (at - works) * direction > 0), None)
    turns_to = states[fails] if fails is not None and states.get(works, own) == own else None
    return Reach(tried, works, fails, turns_to)


def turning_points(line: SearchLine, evidence: Evidence) -> Iterator[int]:
    """The diffs whose Python makes the script fail in a new way on a library that lacks them.

    A change to both sides of TVM shows so, in just the code that the script runs.
    """
    libraries = {probe.library for probe in evidence.hints}
    for origin in (line.position[ref] for ref in libraries if ref in line.position):
        for direction in (1, -1):
            reach = reach_of(line, origin, direction, evidence)
            if reach.turns_to == "failed" and len(between := reach.between(line)) == 1:
                yield between[0]
