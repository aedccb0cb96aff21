"""The data model for a trial and its plan. All of it can be sent to another machine."""

import datetime
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from lab.case.fields import Device, Verdict
from lab.case.model import Case, Deviation, Pins, Signature
from lab.case.variants import ResolvedVariant
from lab.environment.source.options import SourceOptions
from lab.environment.spec import EnvironmentSpec
from lab.errors import InputError, require_choice, require_count, require_type
from lab.runtime.protocol import Limits

if TYPE_CHECKING:
    from lab.project.patch import Patch


@dataclass(frozen=True)
class Trial:
    """A request to run one case on one TVM. The fields are the arguments of `lab run`."""

    case: Case
    tvm: str | None = None  # None means the case's pin, or else the latest release.
    # None means the case itself, or the variant whose `applies_from` fits this TVM.
    variant: str | None = None
    pins: Pins = field(default_factory=Pins)  # These override the case's pins.
    device: Device | None = None
    signature: Signature | None = None  # This replaces the case's signature.
    expect: Verdict | None = None
    repeat: int = 1
    require_gpu: bool = False
    coverage: bool = False  # report the files of TVM in which a function was called
    source: SourceOptions | None = None
    keep: Path | None = None  # a new folder, for the files that the script writes
    patch: "Patch | None" = None  # a change to TVM's source, on top of `tvm`

    def __post_init__(self) -> None:
        require_type("case", self.case, Case)
        require_type("tvm", self.tvm, str | None)
        require_type("pins", self.pins, Pins)
        require_type("signature", self.signature, Signature | None)
        require_type("source", self.source, SourceOptions | None)
        require_type("keep", self.keep, Path | None)
        require_choice("device", self.device, (None, *get_args(Device)))
        require_choice("expect", self.expect, (None, *get_args(Verdict)))
        require_count("repeat", self.repeat)
        if self.patch is not None:
            from lab.project.patch import Patch

            require_type("patch", self.patch, Patch)

    def self_contained(self) -> "Trial":
        """Return the trial for a command whose output names its TVM by a release or a commit."""
        if self.patch:
            raise InputError(
                "A patched TVM cannot be written into a case or an image.",
                "Commit the patch, and give that commit as the TVM.",
            )
        # With options for a build, a checkout is never run on a wheel.
        return replace(self, source=self.source or SourceOptions())


@dataclass(frozen=True)
class Setup:
    """A trial with its TVM and variant resolved and defaults filled in, but no packages chosen."""

    trial: Trial
    variant: ResolvedVariant
    ref: str  # the TVM, as a release's version or a full commit hash
    date: datetime.date | None  # of that TVM; None for a commit that has not been fetched
    pins: Pins  # the variant's pins, overridden by the trial's
    device: Device
    limits: Limits
    expected: Verdict | None
    # Whether a pass would indicate a fix that the case does not record, provided that the failure
    # has been reproduced before.
    may_be_fixed: bool
    deviations: tuple[Deviation, ...]  # the deviations that the case itself declares

    @property
    def case(self) -> Case:
        return self.trial.case

    @property
    def signature(self) -> Signature | None:
        return self.trial.signature or self.variant.signature


@dataclass(frozen=True)
class Plan:
    """A trial with every decision made, including the full description of its environment."""

    setup: Setup
    spec: EnvironmentSpec
    deviations: tuple[Deviation, ...]  # all but the base image's, which the runtime adds
    # Whether the plan may run outside Docker without the user asking for that. Only code that ships
    # with lab or is a TVM release is trusted.
    trusted: bool = False
    trace_lines: bool = False  # record which lines of TVM's Python the script runs
    # Whether a model that fails with no operator named is run again in parts, to find the operator.
    locate_fault: bool = False
