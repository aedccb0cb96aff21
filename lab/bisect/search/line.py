"""The line that is searched, and what a probe on it is expected to cost."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate


@dataclass(frozen=True)
class Diff:
    """What differs between two neighbours."""

    # How suspect each side of the change is: 0 if it is untouched, 1 if nothing points at it.
    python: float = 0.0
    native: float = 0.0
    # The share of a full build that has to be compiled again.
    rebuild: float = 0.0


@dataclass(frozen=True)
class Costs:
    """Expected seconds. With wheels, nothing is ever built."""

    run: float = 5.0
    link: float = 0.0
    compile: float = 0.0
    # Commits whose library exists already.
    built: frozenset[str] = frozenset()
    # Each commit's place on its first-parent line, which is the same in every bisect.
    depths: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class SearchLine:
    """Refs from the good end to the bad one. `diffs[i]` lies between refs `i` and `i + 1`."""

    refs: Sequence[str]
    diffs: Sequence[Diff]

    @cached_property
    def position(self) -> dict[str, int]:
        return {ref: index for index, ref in enumerate(self.refs)}

    @cached_property
    def libraries(self) -> list[int]:
        """A number for each ref, equal where they share a native library."""
        return _count(diff.native > 0 for diff in self.diffs)

    @cached_property
    def packages(self) -> list[int]:
        """A number for each ref, equal where they share the Python package."""
        return _count(diff.python > 0 for diff in self.diffs)

    @cached_property
    def trees(self) -> list[int]:
        """A number for each ref, equal where nothing that runs differs."""
        return _count(diff.native + diff.python > 0 for diff in self.diffs)

    @cached_property
    def drift(self) -> list[float]:
        """Between two refs, exp(-difference) of the object files stay as they are."""
        steps = (-math.log1p(-min(diff.rebuild, 0.999)) for diff in self.diffs)
        return list(accumulate(steps, initial=0.0))


def _count(flags: Iterable[bool]) -> list[int]:
    return list(accumulate(flags, initial=0))


def build_seconds(line: SearchLine, costs: Costs) -> list[float]:
    """For each ref, the time to get its library, starting from the nearest one that exists."""
    built = {line.libraries[line.position[ref]] for ref in costs.built if ref in line.position}
    distances = [math.inf] * len(line.refs)
    for sweep in (range(len(line.refs)), reversed(range(len(line.refs)))):
        nearest = math.inf
        for index in sweep:
            if line.libraries[index] in built:
                nearest = line.drift[index]
            distances[index] = min(distances[index], abs(line.drift[index] - nearest))
    return [
        0.0 if library in built else costs.link - costs.compile * math.expm1(-distance)
        for library, distance in zip(line.libraries, distances, strict=True)
    ]


def landmarks(line: SearchLine, costs: Costs) -> list[int]:
    """For each ref, the largest power of two that divides the depth of a ref with its library.

    Searches that prefer the larger, and `lab prebuild --every 32`, then come to the same builds.
    """
    ranks: dict[int, int] = {}
    for ref, library in zip(line.refs, line.libraries, strict=True):
        depth = costs.depths.get(ref, 0)
        ranks[library] = max(ranks.get(library, 0), depth & -depth)
    return [ranks[library] for library in line.libraries]
