"""What a trial means: its TVM, its variant, its pins and its limits."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lab.case.fields import Device, Verdict
from lab.case.model import Deviation, Pins, Signature, package_name
from lab.case.script import imported_modules
from lab.case.variants import ResolvedVariant, needs_pytest, variant_for, variant_of
from lab.environment.constraints import Constraints
from lab.environment.source.options import SourceOptions
from lab.environment.wheel import WheelTvm
from lab.project.releases import PROJECT, wheel_named
from lab.python_source import decode_script
from lab.runtime.protocol import Limits
from lab.settings import Settings, parse_memory
from lab.trial.spec import Trial

if TYPE_CHECKING:
    from lab.environment.source.tvm import SourceTvm

_SECONDS = 600.0
_MEMORY = 8 << 30
_PROCESSES = 1024  # threads count, and each of several libraries starts one to a core
_SCRATCH = 2 << 30


@dataclass(frozen=True)
class Setup:
    """Everything about a trial that is settled before anything is installed."""

    trial: Trial
    settings: Settings
    tvm: "WheelTvm | SourceTvm"
    variant: ResolvedVariant
    constraints: Constraints
    at_own_tvm: bool

    @property
    def signature(self) -> Signature | None:
        return self.trial.signature or self.variant.signature

    @property
    def expected(self) -> Verdict | None:
        trial, variant, fix = self.trial, self.variant, self.trial.case.spec.fix
        if trial.expect:
            return trial.expect
        if (
            variant.pins.overlaid(trial.pins) != variant.pins
            or self.constraints.device != variant.device
        ):
            return None
        if self.at_own_tvm:
            return variant.expect
        return "passed" if fix and not variant.stand_in and self.tvm.has_fix(fix) else None

    @property
    def may_be_fixed(self) -> bool:
        """Whether a pass here would be news of a fix, given that the failure has been seen."""
        unfixed = self.variant.expect == "reproduced" and not self.trial.case.spec.fix
        return unfixed and not self.at_own_tvm and not self.expected

    @property
    def deviations(self) -> tuple[Deviation, ...]:
        """The case's own, less those about a pin that this run sets otherwise."""
        own, given = self.variant.pins, self.trial.pins
        replaced = {name for name, value in given if value and value != getattr(own, name)}
        replaced |= {package_name(spec) for spec in given.packages if spec not in own.packages}
        replaced |= set() if self.at_own_tvm else {"tvm"}
        return tuple(x for x in self.variant.deviations if canonicalize_name(x.pin) not in replaced)

    @property
    def limits(self) -> Limits:
        own = self.trial.case.spec.limits
        memory = self.settings.memory or (parse_memory(own.memory) if own.memory else _MEMORY)
        # The folders are in memory. A full one should read as that, and not as `oom`.
        scratch = min(_SCRATCH, memory // 4) + self.trial.case.size
        return Limits(self.settings.timeout or own.timeout or _SECONDS, memory, _PROCESSES, scratch)


def set_up(trial: Trial, settings: Settings) -> Setup:
    case = trial.case
    variant = variant_of(case, trial.variant)
    named = trial.tvm or _named_in(trial.pins)
    tvm = _find_tvm(named or _own_ref(variant), trial, variant, settings)
    at_own_tvm = named is None or tvm.is_same(_own_ref(variant))
    if trial.variant is None and not at_own_tvm:
        variant = variant_for(case, tvm.version)
        at_own_tvm = tvm.is_same(_own_ref(variant))
    pins = variant.pins.overlaid(trial.pins)
    if needs_pytest(case, variant) and "pytest" not in map(package_name, pins.packages):
        pins = pins.overlaid(Pins(packages=("pytest",)))
    device: Device = trial.device or variant.device
    constraints = Constraints(pins, firm=pins if at_own_tvm else trial.pins, device=device)
    return Setup(trial, settings, tvm, variant, constraints, at_own_tvm)


def _find_tvm(
    ref: str, trial: Trial, variant: ResolvedVariant, settings: Settings
) -> "WheelTvm | SourceTvm":
    """A release comes from its wheel where there is one. Anything else is built."""
    if wheel := wheel_named(settings, ref):
        return WheelTvm(wheel)
    from lab.environment.source.tvm import SourceTvm
    from lab.project.repository import Reporter

    # The case's day and the modules that it imports choose among the commits of a loose name.
    modules = imported_modules(decode_script(trial.case.read(variant.script), variant.script))
    reporter = Reporter.of(trial.pins.date or variant.pins.date, modules)
    return SourceTvm(settings, ref, trial.source or SourceOptions(), reporter)


def _own_ref(variant: ResolvedVariant) -> str:
    return variant.pins.tvm or _named_in(variant.pins) or "latest"


def _named_in(pins: Pins) -> str | None:
    """`apache-tvm==0.26.0` among the packages, as a script's header has it, is a pin of TVM."""
    for spec in pins.packages:
        if package_name(spec) == PROJECT:
            exact = (s.version for s in Requirement(spec).specifier if s.operator == "==")
            return next((version.removesuffix(".*") for version in exact), None)
    return None
