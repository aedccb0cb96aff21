"""Describe the sequence of refs that is searched, and the expected cost of probing each ref."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate


@dataclass(frozen=True)
class Diff:
    """The change between two adjacent refs: how suspect it is, and how much it recompiles."""

    # How suspect the change's Python code and native code are. The weight is 0 if that code is
    # unchanged, and 1 if it changed but no hint makes it more or less suspect.
    python: float = 0.0
    native: float = 0.0
    # The share of a full build that has to be compiled again.
    rebuild: float = 0.0


@dataclass(frozen=True)
class Costs:
    """The expected seconds to run the script, to link a build, and to compile all of TVM.

    `link` and `compile` are zero when bisecting wheels, because nothing is built.
    """

    run: float = 5.0
    link: float = 0.0
    compile: float = 0.0
    # The commits whose native library has already been built.
    built: frozenset[str] = frozenset()
    # The position of each commit in its first-parent history, which is the same in every bisect.
    depths: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class SearchLine:
    """The sequence of refs from the good end to the bad end, with the changes between them.

    `diffs[i]` is the change between `refs[i]` and `refs[i + 1]`.
    """

    refs: Sequence[str]
    diffs: Sequence[Diff]

    @cached_property
    def position(self) -> dict[str, int]:
        return {ref: index for index, ref in enumerate(self.refs)}

    @cached_property
    def libraries(self) -> list[int]:
        """An ID for each ref's native library. A new ID starts at each native change."""
        return _running_count(diff.native > 0 for diff in self.diffs)

    @cached_property
    def packages(self) -> list[int]:
        """An ID for each ref's Python package. A new ID starts at each Python change."""
        return _running_count(diff.python > 0 for diff in self.diffs)

    @cached_property
    def trees(self) -> list[int]:
        """An ID for each ref's code. A new ID starts at each Python or native change."""
        return _running_count(diff.native + diff.python > 0 for diff in self.diffs)

    @cached_property
    def rebuild_distance(self) -> list[float]:
        """A running total, for each ref, of how much recompiling the changes before it cause.

        Between refs `i` and `j`, the share of object files that stay unchanged is
        `exp(-abs(total[i] - total[j]))`.
        """
        steps = (-math.log1p(-min(diff.rebuild, 0.999)) for diff in self.diffs)
        return list(accumulate(steps, initial=0.0))


def _running_count(flags: Iterable[bool]) -> list[int]:
    return list(accumulate(flags, initial=0))


def build_seconds(line: SearchLine, costs: Costs) -> list[float]:
    """Return, for each ref, the seconds to build its library from the nearest existing build.

    The time is zero for a ref whose library is already built.
    """
    built = {line.libraries[line.position[ref]] for ref in costs.built if ref in line.position}
    distances = [math.inf] * len(line.refs)
    for sweep in (range(len(line.refs)), reversed(range(len(line.refs)))):
        nearest = math.inf
        for index in sweep:
            if line.libraries[index] in built:
                nearest = line.rebuild_distance[index]
            distances[index] = min(distances[index], abs(line.rebuild_distance[index] - nearest))
    return [
        0.0 if library in built else costs.link - costs.compile * math.expm1(-distance)
        for library, distance in zip(line.libraries, distances, strict=True)
    ]


def reuse_ranks(line: SearchLine, costs: Costs) -> list[int]:
    """Rank each ref by how likely other bisects are to need the same native library.

    The rank is the largest power of two that divides the first-parent depth of any ref with that
    library. Searches that prefer higher ranks, and `lab prebuild --every 32`, therefore tend to
    pick the same builds.
    """
    ranks: dict[int, int] = {}
    for ref, library in zip(line.refs, line.libraries, strict=True):
        depth = costs.depths.get(ref, 0)
        ranks[library] = max(ranks.get(library, 0), depth & -depth)
    return [ranks[library] for library in line.libraries]
