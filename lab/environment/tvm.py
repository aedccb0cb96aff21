"""The TVM under test: a release wheel or a commit, behind one protocol."""

import datetime
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from packaging.version import Version

from lab.case.fields import Device
from lab.case.lock import Lock, Request
from lab.case.model import Deviation, Fix, Pins, package_name
from lab.project import releases
from lab.project.refs import Latest, Release, parse_ref
from lab.runtime.protocol import Layer, Runtime
from lab.settings import Settings

if TYPE_CHECKING:
    from lab.environment.source.options import SourceOptions

BuildKind = Literal["wheel", "reused", "incremental", "full"]


@dataclass(frozen=True)
class Constraints:
    """What is asked of an environment."""

    pins: Pins  # the case's, with the user's on top
    firm: Pins  # those that must not give way: the user's, and all of them at the case's own TVM
    device: Device

    @property
    def negotiable(self) -> tuple[str, ...]:
        """The packages whose pinned versions may give way to this TVM."""
        soft = (spec for spec in self.pins.packages if spec not in self.firm.packages)
        return tuple(sorted(package_name(spec) for spec in soft if spec != package_name(spec)))


@dataclass(frozen=True)
class Plan:
    request: Request
    deviations: tuple[Deviation, ...] = ()
    toolchain: str | None = None  # the name of the table's row, for a source build


@dataclass(frozen=True)
class Installed:
    layer: Layer  # the top one
    build: BuildKind
    commit: str | None = None  # None: the run reads it from the wheel
    built_from: str | None = None


class Tvm(Protocol):
    @property
    def ref(self) -> str:
        """A name that means this very TVM from now on: a version or a full hash."""

    @property
    def version(self) -> Version | None: ...

    @property
    def date(self) -> datetime.date | None:
        """None only for a commit that has not been fetched."""

    def is_same(self, ref: str) -> bool:
        """Whether `ref`, a case's pin, names this TVM. It fetches nothing."""

    def has_fix(self, fix: Fix) -> bool:
        """True only if that is certain."""

    def plan(self, constraints: Constraints) -> Plan: ...

    def install(
        self, runtime: Runtime, lock: Lock, packages: Layer, constraints: Constraints
    ) -> Installed:
        """TVM's layers on top of `packages`. Compiles if it must, and may raise Unbuildable."""


def find_tvm(settings: Settings, ref: str, source: "SourceOptions | None" = None) -> Tvm:
    """A release comes from its wheel where there is one. Anything else is built."""
    from lab.environment.wheel import WheelTvm

    parsed = parse_ref(ref)
    if isinstance(parsed, Latest):
        return WheelTvm(settings, releases.latest_wheel(settings))
    if isinstance(parsed, Release) and (wheel := releases.find_wheel(settings, parsed.version)):
        return WheelTvm(settings, wheel)
    from lab.environment.source.tvm import SourceTvm

    return SourceTvm(settings, ref, source)
