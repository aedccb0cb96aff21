"""What a release wheel or a commit is asked for, and the plan that it answers with."""

from dataclasses import dataclass
from typing import Literal

from lab.case.fields import Device
from lab.case.lock import LockRequest
from lab.case.model import Deviation, Pins, package_name

BuildKind = Literal["wheel", "reused", "incremental", "full"]


@dataclass(frozen=True)
class Constraints:
    """What is asked of an environment."""

    pins: Pins  # the case's, with the user's on top
    binding: Pins  # those that must not give way: the user's, and all of them at the case's own TVM
    device: Device

    @property
    def negotiable(self) -> tuple[str, ...]:
        """The packages whose pinned versions may give way to this TVM."""
        soft = (spec for spec in self.pins.packages if spec not in self.binding.packages)
        return tuple(sorted(package_name(spec) for spec in soft if spec != package_name(spec)))


@dataclass(frozen=True)
class Requirements:
    request: LockRequest
    deviations: tuple[Deviation, ...] = ()
    toolchain: str | None = None  # the name of the table's row, for a source build
