"""The TVM under test: a release wheel or a commit, behind one protocol."""

import datetime
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

from packaging.version import Version

from lab.case.fields import Device
from lab.case.lock import Lock, Request
from lab.case.model import Deviation, Fix, Pins, package_name
from lab.environment.spec import EnvironmentSpec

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


class Tvm(Protocol):
    is_wheel: ClassVar[bool]

    @property
    def ref(self) -> str:
        """A name that means this very TVM from now on: a version or a full hash."""

    @property
    def version(self) -> Version | None: ...

    @property
    def date(self) -> datetime.date | None:
        """None only for a commit that has not been fetched."""

    @property
    def deviations(self) -> tuple[Deviation, ...]:
        """From a name that spans many commits, and from the quirks of its tree."""

    def is_same(self, ref: str) -> bool:
        """Whether `ref`, a case's pin, names this TVM. It fetches nothing."""

    def has_fix(self, fix: Fix) -> bool:
        """True only if that is certain."""

    def plan(self, constraints: Constraints) -> Plan: ...

    def spec(self, base: str, lock: Lock, pins: Pins) -> EnvironmentSpec:
        """This TVM on that base and lock. It installs nothing."""
