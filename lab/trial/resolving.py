"""The first step of planning, which resolves a trial's TVM, variant and pins."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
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
from lab.project.refs import parse_ref
from lab.project.releases import PROJECT, wheel_named
from lab.python_source import decode_script
from lab.runtime.protocol import Limits
from lab.settings import Settings, parse_memory
from lab.trial.model import Setup, Trial

if TYPE_CHECKING:
    from lab.environment.source.tvm import SourceTvm

_DEFAULT_SECONDS = 600.0
_DEFAULT_MEMORY = 8 << 30
_MAX_PROCESSES = 1024  # Threads count, and each of several libraries starts one for every core.
_MAX_SCRATCH = 2 << 30


@dataclass(frozen=True)
class ResolvedTrial:
    """A trial whose TVM, variant and pins have been resolved.

    Unlike its `setup`, it can still query TVM's repository, so it cannot be sent to another
    machine.
    """

    trial: Trial
    settings: Settings
    tvm: "WheelTvm | SourceTvm"
    variant: ResolvedVariant
    constraints: Constraints
    named: str  # the TVM as the trial or the case names it
    at_pinned_tvm: bool  # whether this is the TVM that the case is pinned to

    def requirements(self) -> Requirements:
        """Return what this TVM and the pins require of an environment."""
        return self.tvm.requirements(self.constraints)

    @cached_property
    def setup(self) -> Setup:
        expected = self._expected()
        return Setup(
            trial=self.trial,
            variant=self.variant,
            ref=self._ref(),
            date=self.tvm.date,
            pins=self.constraints.pins,
            device=self.constraints.device,
            limits=self._limits(),
            expected=expected,
            may_be_fixed=not expected and self._may_be_fixed(),
            deviations=self._deviations(),
        )

    def _ref(self) -> str:
        """Return the TVM's name, which for a release stays its version even if it is compiled."""
        wheel = self.trial.patch and wheel_named(self.settings, self.named)
        return str(wheel.version) if wheel else self.tvm.ref

    def _expected(self) -> Verdict | None:
        """Return the verdict that the user or the case expects here, or None if there is none."""
        trial, variant, fix = self.trial, self.variant, self.trial.case.spec.fix
        if trial.expect:
            return trial.expect
        if (
            trial.patch
            or variant.pins.overlaid(trial.pins) != variant.pins
            or self.constraints.device != variant.device
        ):
            return None
        if self.at_pinned_tvm:
            return variant.expect
        return "passed" if fix and not variant.stand_in and self.tvm.has_fix(fix) else None

    def _may_be_fixed(self) -> bool:
        """Return whether a pass on this TVM would suggest a fix that the case does not record.

        A pass on a TVM older than the failing one shows a regression instead.
        """
        spec = self.trial.case.spec
        if (
            self.variant.expect != "reproduced"
            or spec.fix
            or self.at_pinned_tvm
            or self.trial.patch
        ):
            return False
        failing = spec.confirmed.tvm if spec.confirmed else _pinned_ref(self.variant)
        this = DatedRef(self.tvm.ref, self.tvm.date)
        return not is_older(self.settings, this, DatedRef(failing), self.trial.tvm)

    def _deviations(self) -> tuple[Deviation, ...]:
        """Return the deviations that the case declares, except for pins the trial overrides."""
        own, given = self.variant.pins, self.trial.pins
        replaced = {name for name, value in given if value and value != getattr(own, name)}
        replaced |= {package_name(spec) for spec in given.packages if spec not in own.packages}
        replaced |= set() if self.at_pinned_tvm else {"tvm"}
        return tuple(x for x in self.variant.deviations if canonicalize_name(x.pin) not in replaced)

    def _limits(self) -> Limits:
        own = self.trial.case.spec.limits
        memory = self.settings.memory or (
            parse_memory(own.memory) if own.memory else _DEFAULT_MEMORY
        )
        # Scratch folders are stored in memory. They are kept well below the memory limit, so that
        # filling one is reported as a full disk and not as `oom`.
        scratch = min(_MAX_SCRATCH, memory // 4) + self.trial.case.size
        return Limits(
            self.settings.timeout or own.timeout or _DEFAULT_SECONDS,
            memory,
            _MAX_PROCESSES,
            scratch,
        )


def resolve_trial(trial: Trial, settings: Settings) -> ResolvedTrial:
    """Choose the TVM, the variant and the pins for a trial."""
    case = trial.case
    variant = variant_of(case, trial.variant)
    named = trial.tvm or _tvm_in_packages(trial.pins)
    ref = named or _pinned_ref(variant)
    tvm = _find_tvm(ref, trial, variant, settings)
    at_pinned_tvm = named is None or tvm.is_same(_pinned_ref(variant))
    if trial.variant is None and not at_pinned_tvm:
        variant = variant_for(case, tvm.version)
        at_pinned_tvm = tvm.is_same(_pinned_ref(variant))
    if trial.variant is None:
        variant = runnable_variant(case, variant)
    pins = variant.pins.overlaid(trial.pins)
    if needs_pytest(case, variant) and "pytest" not in map(package_name, pins.packages):
        pins = pins.overlaid(Pins(packages=("pytest",)))
    binding = pins if at_pinned_tvm else trial.pins
    constraints = Constraints(pins, binding, trial.device or variant.device)
    return ResolvedTrial(trial, settings, tvm, variant, constraints, ref, at_pinned_tvm)


def _find_tvm(
    ref: str, trial: Trial, variant: ResolvedVariant, settings: Settings
) -> "WheelTvm | SourceTvm":
    """Return the TVM for `ref`: a wheel if it is a release that has one, or else a source build."""
    native_patch = trial.patch if trial.patch and trial.patch.needs_compile else None
    wheel = wheel_named(settings, ref)
    if wheel and not native_patch:
        return WheelTvm(wheel)
    from lab.environment.source.tvm import SourceTvm
    from lab.project.repository import ReportClues

    # If `ref` could mean several commits, the case's date and imports choose among them.
    modules = imported_modules(decode_script(trial.case.read(variant.script), variant.script))
    reporter = ReportClues.of(trial.pins.date or variant.pins.date, modules)
    options, ref = trial.source or SourceOptions(), str(wheel.version) if wheel else ref
    tvm = SourceTvm(settings, ref, options, reporter, native_patch)
    pins = variant.pins.overlaid(trial.pins)
    shapes_build = pins.llvm or pins.llvm_link or pins.cmake or pins.cmake_options or pins.cuda
    if isinstance(parse_ref(ref), Path | int) and not (
        trial.source or native_patch or shapes_build
    ):
        return _on_wheel(tvm, settings) or tvm
    return tvm


def _on_wheel(tvm: "SourceTvm", settings: Settings) -> WheelTvm | None:
    """Return a wheel with the Python of `tvm` on top, if a wheel has its native files."""
    from lab.environment.wheel_source import overlay_between, wheel_with_natives_of

    release = wheel_with_natives_of(settings, tvm.repository, tvm.ref)
    if release is None:
        return None
    deviation = Deviation.of(
        "libraries",
        "a build",
        f"those of the wheel of {release.wheel.version}",
        "They are made from the same native files. To compile anyway, add --profile release.",
    )
    overlay = overlay_between(tvm.repository, release, tvm.ref)
    return WheelTvm(release.wheel, (deviation,), overlay)


def _pinned_ref(variant: ResolvedVariant) -> str:
    return variant.pins.tvm or _tvm_in_packages(variant.pins) or "latest"


def _tvm_in_packages(pins: Pins) -> str | None:
    """Return the TVM version pinned as a package, as in `apache-tvm==0.26.0`, or None.

    A script's PEP 723 header pins TVM in that way.
    """
    for spec in pins.packages:
        if package_name(spec) == PROJECT:
            exact = (s.version for s in Requirement(spec).specifier if s.operator == "==")
            return next((version.removesuffix(".*") for version in exact), None)
    return None
