"""Work out how far from a built commit the Python of other commits still runs on its library.

The commit at which the Python stops working is itself a clue to the culprit.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from lab.bisect.search.evidence import UNTESTABLE, Evidence, State
from lab.bisect.search.line import SearchLine


@dataclass(frozen=True)
class Reach:
    """How far, in one direction from a ref, other commits' Python works on that ref's library.

    Positions are indexes into the searched sequence of refs.
    """

    # The IDs of the Python packages that have already been run on the library.
    tried: set[int]
    # The farthest position whose Python passed or reproduced, and the nearest position beyond it
    # whose Python did neither, if there is one.
    last_working: int
    first_broken: int | None
    # The verdict at `first_broken`. It is None unless the Python at `last_working` behaves like the
    # ref that the library was built from.
    broken_state: State | None

    def python_diffs_between(self, line: SearchLine) -> list[int]:
        """Return the indexes of the Python changes between `last_working` and `first_broken`."""
        low, high = sorted(
            (
                self.last_working,
                self.last_working if self.first_broken is None else self.first_broken,
            )
        )
        return [at for at in range(low, high) if line.diffs[at].python]


def reach_of(line: SearchLine, origin: int, direction: int, evidence: Evidence) -> Reach:
    """Return how far from position `origin` the hints have shown Python to work on its library.

    `direction` is 1 to look towards the bad end, and -1 to look towards the good end.
    """
    origin_state = evidence.state(line.refs[origin])
    states = {
        line.position[ref]: state
        for (ref, library), state in evidence.hints.items()
        if ref in line.position and library in line.position
        if line.libraries[line.position[library]] == line.libraries[origin]
    }
    tried = {line.packages[at] for at in (origin, *states)}
    ahead = sorted((at for at in states if (at - origin) * direction > 0), reverse=direction < 0)
    last_working = [origin, *(at for at in ahead if states[at] not in UNTESTABLE)][-1]
    first_broken = next((at for at in ahead if (at - last_working) * direction > 0), None)
    broken_state = (
        states[first_broken]
        if first_broken is not None and states.get(last_working, origin_state) == origin_state
        else None
    )
    return Reach(tried, last_working, first_broken, broken_state)


def new_failure_points(line: SearchLine, evidence: Evidence) -> Iterator[int]:
    """Yield the index of each change whose Python fails in a new way on a library built without it.

    The script fails like this when one commit changes both the Python and the native side of the
    very code that the script runs, which makes that commit a strong suspect.
    """
    libraries = {probe.library for probe in evidence.hints}
    for origin in (line.position[ref] for ref in libraries if ref in line.position):
        for direction in (1, -1):
            reach = reach_of(line, origin, direction, evidence)
            if (
                reach.broken_state == "failed"
                and len(between := reach.python_diffs_between(line)) == 1
            ):
                yield between[0]
