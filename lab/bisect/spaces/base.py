"""Define the ordered versions that a bisect searches, and helpers for constructing them."""

import datetime
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from packaging.version import Version

from lab.bisect.search.graph import Graph, chain, first_parents, path
from lab.bisect.search.line import Diff
from lab.bisect.spaces.diffs import ScriptFiles
from lab.build.inventory import Includes, Inventory
from lab.build.recipe import Profile
from lab.case.model import Case, Pins
from lab.environment.source.options import SourceOptions
from lab.environment.spec import EnvironmentSpec
from lab.errors import InputError, LabError
from lab.project.repository import Repository
from lab.report.bisect.model import Point
from lab.runtime.choose import open_runtime
from lab.runtime.protocol import Capacity
from lab.settings import Settings
from lab.trial import Trial, shared_environment
from lab.trial.resolving import resolve_trial


@dataclass
class Space:
    """The ordered versions to bisect. The `Commits` subclass adds diffs and builds.

    A ref is one of the versions: a release, a commit hash, or a version of the bisected pin.
    `graph` maps each ref to its parents, and `trial` returns the trial that tests a ref.
    """

    graph: Graph
    good: str | None
    bad: str
    trial: Callable[[str], Trial]
    settings: Settings
    # The URL of the repository's website, for links to commits and pull requests.
    web: str | None = None
    # The native fingerprint of each commit whose diffs have been read.
    fingerprints: dict[str, str] = field(default_factory=dict)
    # The deviations that were recorded when the ends were resolved.
    deviations: Sequence[str] = ()
    # The repository that contains the refs. It is set only if they are commits, which need
    # compiling.
    repository: Repository | None = None
    may_compile: bool = True
    # How many times likelier than others each suspected commit is to be the culprit.
    suspicion: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.good == self.bad:
            raise InputError(f"--good and --bad are both {self.bad}.", "Give two different ends.")

    @property
    def compiles(self) -> bool:
        return self.repository is not None

    @cached_property
    def final_profile(self) -> Profile:
        """The build profile that `lab run` would use with the same flags.

        The answer of a bisect is confirmed on builds with this profile.
        """
        return (self.trial(self.bad).source or SourceOptions()).profile

    @cached_property
    def depths(self) -> dict[str, int]:
        """The position of each ref in its first-parent history, counting from 1 at the root.

        This relies on the graph listing parents before their children.
        """
        depths: dict[str, int] = {}
        for ref, parents in self.graph.items():
            depths[ref] = 1 + (depths.get(parents[0], 0) if parents else 0)
        return depths

    @cached_property
    def capacity(self) -> Capacity | None:
        """The resources of the machine that builds TVM, or None if its engine does not respond."""
        with suppress(LabError):
            return open_runtime(self.settings, trusted=False).capacity()
        return None

    @cached_property
    def inventory(self) -> Inventory:
        assert self.repository, "only a space that compiles has builds"
        return Inventory(self.settings, self.repository)

    def line(self) -> list[str]:
        """Return the refs from the good end, or the oldest ref if there is none, to the bad end."""
        if self.good:
            return path(self.graph, self.good, self.bad)
        return first_parents(self.graph, self.bad)[::-1]

    def fixed_case(self, case: Case) -> Case:
        """Return the case with its TVM-dependent defaults fixed, so that every probe uses them."""
        return case

    def point(self, ref: str) -> Point:
        """Return the description of `ref` that the report shows."""
        return Point(version=ref)

    def points(self, refs: Sequence[str]) -> list[Point]:
        return list(map(self.point, refs))

    def is_older(self, one: str, other: str) -> bool:
        return Version(one) < Version(other)

    def diffs(
        self, refs: Sequence[str], script_files: ScriptFiles, includes: Includes | None
    ) -> Sequence[Diff]:
        """Return how suspect each change between adjacent refs is, and how much it recompiles."""
        return [Diff(native=1.0)] * (len(refs) - 1)

    def paths(self, parent: str, child: str) -> Sequence[str]:
        """Return the files that differ between two refs. Only commits have any."""
        return ()

    def wheels(self) -> Iterable[tuple[str, str]]:
        """Return the releases that can serve as hints, each with the ref it substitutes for."""
        return ()

    def shared_environment(self, refs: Sequence[str]) -> EnvironmentSpec | None:
        """Return one environment that suits these refs and all between them, or None."""
        return shared_environment(self.trial(refs[-1]), refs, self.settings)


def versions_between(
    known: Iterable[Version],
    good: str | None,
    bad: str,
    trial: Callable[[str], Trial],
    settings: Settings,
) -> Space:
    """Return a space of the two ends and the `known` versions between them, oldest first.

    With no good end, the space includes every known version that is older than the bad end.
    """
    ends = {Version(end): end for end in (good, bad) if end}
    inner = {v: str(v) for v in known if v < max(ends) and (good is None or v > min(ends))}
    graph = chain([name for _, name in sorted({**inner, **ends}.items())])
    return Space(graph, good and ends[Version(good)], bad, trial, settings)


def tvm_trial_factory(
    trial: Trial, settings: Settings, bad: str, newest: datetime.date
) -> Callable[[str], Trial]:
    """Return a function that makes the trial for any TVM ref, changing nothing except TVM.

    Every trial uses the bad end's variant, and resolves unpinned packages as of one date: the
    pinned date if there is one, and otherwise `newest`.
    """
    resolved = resolve_trial(replace(trial, tvm=bad), settings)
    pins = trial.pins.overlaid(Pins(date=resolved.constraints.pins.date or newest))
    return lambda ref: replace(trial, tvm=ref, variant=resolved.variant.name, pins=pins)
