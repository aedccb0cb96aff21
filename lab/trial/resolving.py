"""The first step of planning: which TVM and which variant a trial means, and with what pins."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lab.case.fields import Verdict
from lab.case.model import Deviation, Pins, package_name
from lab.case.script import imported_modules
from lab.case.variants import (
    ResolvedVariant,
    needs_pytest,
    runnable_variant,
    variant_for,
    variant_of,
)
from lab.environment.constraints import Constraints, Requirements
from lab.environment.source.options import SourceOptions
from lab.environment.wheel import WheelTvm
from lab.project.order import DatedRef, is_older
from lab.project.releases import PROJECT, wheel_named
from lab.python_source import decode_script
from lab.runtime.protocol import Limits
from lab.settings import Settings, parse_memory
from lab.trial.model import Setup, Trial

if TYPE_CHECKING:
    from lab.environment.source.tvm import SourceTvm

_SECONDS = 600.0
_MEMORY = 8 << 30
_PROCESSES = 1024  # Threads count, and each of several libraries starts one for every core.
_SCRATCH = 2 << 30


@dataclass(frozen=True)
class ResolvedTrial:
    """Unlike its `setup`, this can still ask the repository, and so stays on one machine."""

    trial: Trial
    settings: Settings
    tvm: "WheelTvm | SourceTvm"
    variant: ResolvedVariant
    constraints: Constraints
    at_own_tvm: bool  # whether this is the TVM that the case is pinned to

    def requirements(self) -> Requirements:
        """What this TVM and the pins ask of an environment."""
        return self.tvm.requirements(self.constraints)

    @cached_property
    def setup(self) -> Setup:
        expected = self._expected()
        return Setup(
            trial=self.trial,
            variant=self.variant,
            ref=self.tvm.ref,
            date=self.tvm.date,
            pins=self.constraints.pins,
            device=self.constraints.device,
            limits=self._limits(),
            expected=expected,
            may_be_fixed=not expected and self._may_be_fixed(),
            deviations=self._deviations(),
        )

    def _expected(self) -> Verdict | None:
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

    def _may_be_fixed(self) -> bool:
        """A pass on a TVM that is older than the report's shows a regression, and no fix."""
        spec = self.trial.case.spec
        if self.variant.expect != "reproduced" or spec.fix or self.at_own_tvm:
            return False
        failing = spec.confirmed.tvm if spec.confirmed else _own_ref(self.variant)
        this = DatedRef(self.tvm.ref, self.tvm.date)
        return not is_older(self.settings, this, DatedRef(failing), self.trial.tvm)

    def _deviations(self) -> tuple[Deviation, ...]:
        """The case's own, less those about a pin that this run sets otherwise."""
        own, given = self.variant.pins, self.trial.pins
        replaced = {name for name, value in given if value and value != getattr(own, name)}
        replaced |= {package_name(spec) for spec in given.packages if spec not in own.packages}
        replaced |= set() if self.at_own_tvm else {"tvm"}
        return tuple(x for x in self.variant.deviations if canonicalize_name(x.pin) not in replaced)

    def _limits(self) -> Limits:
        own = self.trial.case.spec.limits
        memory = self.settings.memory or (parse_memory(own.memory) if own.memory else _MEMORY)
        # The folders are in memory. A full one should read as that, and not as `oom`.
        scratch = min(_SCRATCH, memory // 4) + self.trial.case.size
        return Limits(self.settings.timeout or own.timeout or _SECONDS, memory, _PROCESSES, scratch)


def resolve_trial(trial: Trial, settings: Settings) -> ResolvedTrial:
    case = trial.case
    variant = variant_of(case, trial.variant)
    named = trial.tvm or _named_in(trial.pins)
    tvm = _find_tvm(named or _own_ref(variant), trial, variant, settings)
    at_own_tvm = named is None or tvm.is_same(_own_ref(variant))
    if trial.variant is None and not at_own_tvm:
        variant = variant_for(case, tvm.version)
        at_own_tvm = tvm.is_same(_own_ref(variant))
    if trial.variant is None:
        variant = runnable_variant(case, variant)
    pins = variant.pins.overlaid(trial.pins)
    if needs_pytest(case, variant) and "pytest" not in map(package_name, pins.packages):
        pins = pins.overlaid(Pins(packages=("pytest",)))
    binding = pins if at_own_tvm else trial.pins
    constraints = Constraints(pins, binding, trial.device or variant.device)
    return ResolvedTrial(trial, settings, tvm, variant, constraints, at_own_tvm)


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
