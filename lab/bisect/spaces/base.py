"""The one thing that moves in a bisect."""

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
    """The ordered versions to bisect. `Commits` extends it with diffs and builds."""

    graph: Graph
    good: str | None
    bad: str
    trial: Callable[[str], Trial]
    settings: Settings
    # Where commits and pull requests can be read.
    web: str | None = None
    # The native fingerprint of each commit whose diffs have been read.
    fingerprints: dict[str, str] = field(default_factory=dict)
    # What gave way when the ends were resolved.
    deviations: Sequence[str] = ()
    # That of the refs, if they are commits, and so have to be compiled.
    repository: Repository | None = None

    def __post_init__(self) -> None:
        if self.good == self.bad:
            raise InputError(f"--good and --bad are both {self.bad}.", "Give two different ends.")

    @property
    def compiles(self) -> bool:
        return self.repository is not None

    @cached_property
    def final_profile(self) -> Profile:
        """The profile that `lab run` would use with the same flags. An answer is proved on it."""
        return (self.trial(self.bad).source or SourceOptions()).profile

    @cached_property
    def depths(self) -> dict[str, int]:
        """Each ref's place on its first-parent line, from 1. The graph has parents first."""
        depths: dict[str, int] = {}
        for ref, parents in self.graph.items():
            depths[ref] = 1 + (depths.get(parents[0], 0) if parents else 0)
        return depths

    @cached_property
    def capacity(self) -> Capacity | None:
        """Of the machine that would build. None if its engine does not answer."""
        with suppress(LabError):
            return open_runtime(self.settings, trusted=False).capacity()
        return None

    @cached_property
    def inventory(self) -> Inventory:
        assert self.repository, "only a space that compiles has builds"
        return Inventory(self.settings, self.repository)

    def line(self) -> list[str]:
        """From the good end, or else from the oldest ref, to the bad end."""
        if self.good:
            return path(self.graph, self.good, self.bad)
        return first_parents(self.graph, self.bad)[::-1]

    def fixed_case(self, case: Case) -> Case:
        """The case with whatever would otherwise change along with the ref held still."""
        return case

    def point(self, ref: str) -> Point:
        return Point(version=ref)

    def is_older(self, one: str, other: str) -> bool:
        return Version(one) < Version(other)

    def diffs(
        self, refs: Sequence[str], suspects: ScriptFiles, includes: Includes | None
    ) -> Sequence[Diff]:
        return [Diff(native=1.0)] * (len(refs) - 1)

    def paths(self, parent: str, child: str) -> Sequence[str]:
        return ()

    def wheels(self) -> Iterable[tuple[str, str]]:
        """Releases that can stand in for a ref as a hint, each with that ref."""
        return ()

    def shared_environment(self, refs: Sequence[str]) -> EnvironmentSpec | None:
        """One environment that serves these TVMs, and all between them."""
        return shared_environment(self.trial(refs[-1]), refs, self.settings)


def versions_between(
    known: Iterable[Version],
    good: str | None,
    bad: str,
    trial: Callable[[str], Trial],
    settings: Settings,
) -> Space:
    ends = {Version(end): end for end in (good, bad) if end}
    inner = {v: str(v) for v in known if v < max(ends) and (good is None or v > min(ends))}
    graph = chain([name for _, name in sorted({**inner, **ends}.items())])
    return Space(graph, good and ends[Version(good)], bad, trial, settings)


def moving_tvm(
    trial: Trial, settings: Settings, bad: str, newest: datetime.date
) -> Callable[[str], Trial]:
    """One variant, that of the bad end, and one date for whatever the case leaves open."""
    resolved = resolve_trial(replace(trial, tvm=bad), settings)
    pins = trial.pins.overlaid(Pins(date=resolved.constraints.pins.date or newest))
    return lambda ref: replace(trial, tvm=ref, variant=resolved.variant.name, pins=pins)
