"""The input and the output of planning an environment, for a release wheel or for a commit."""

from dataclasses import dataclass
from typing import Literal

from lab.case.fields import Device
from lab.case.lock import LockRequest
from lab.case.model import Deviation, Pins, package_name

BuildKind = Literal["wheel", "reused", "incremental", "full"]


@dataclass(frozen=True)
class Constraints:
    """The pins and the device that an environment is asked to provide."""

    pins: Pins  # the case's pins, overridden by the user's
    # The pins that must never be replaced: the user's, and also the case's when it runs on the TVM
    # that it pins.
    binding: Pins
    device: Device

    @property
    def negotiable(self) -> tuple[str, ...]:
        """Return the packages whose pins may be replaced if they conflict with this TVM."""
        soft = (spec for spec in self.pins.packages if spec not in self.binding.packages)
        return tuple(sorted(package_name(spec) for spec in soft if spec != package_name(spec)))


@dataclass(frozen=True)
class Requirements:
    """The lock request that a TVM needs, and the deviations from the pins made to reach it."""

    request: LockRequest
    deviations: tuple[Deviation, ...] = ()
    toolchain: str | None = None  # for a source build, the name of its row in toolchains.toml
