"""From a trial to an environment that is ready to run it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from lab import progress
from lab.case.fields import Device, Verdict
from lab.case.load import LOCK_FILE
from lab.case.lock import Lock, read_locks
from lab.case.model import Case, Deviation, Pins, Signature, package_name
from lab.case.variants import ResolvedVariant, variant_for, variant_of
from lab.environment import stack
from lab.environment.locks import lock_for
from lab.environment.tvm import Constraints, Installed, Plan, Tvm, find_tvm
from lab.errors import MachineError, Skipped
from lab.outcome.model import Frame, Outcome
from lab.outcome.parse import outcome_of
from lab.project.releases import PROJECT, wheel_table
from lab.runtime import gpu
from lab.runtime.choose import open_runtime
from lab.runtime.protocol import Base, Limits, Runtime
from lab.settings import Settings, parse_memory
from lab.trial.harness import Harness, Run, open_harness
from lab.trial.spec import Trial

_SECONDS = 600.0
_MEMORY = 8 << 30
_PROCESSES = 1024  # threads count, and each of several libraries starts one to a core
_SCRATCH = 2 << 30


@dataclass(frozen=True)
class Setup:
    """Everything about a trial that is settled before anything is installed."""

    trial: Trial
    settings: Settings
    tvm: Tvm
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
    def limits(self) -> Limits:
        own = self.trial.case.spec.limits
        memory = self.settings.memory or (parse_memory(own.memory) if own.memory else _MEMORY)
        # The folders are in memory. A full one should read as that, and not as `oom`.
        scratch = min(_SCRATCH, memory // 4) + self.trial.case.size
        return Limits(self.settings.timeout or own.timeout or _SECONDS, memory, _PROCESSES, scratch)

    def lock(self, plan: Plan) -> Lock:
        trial, own = self.trial, own_locks(self.trial)
        as_written = self.at_own_tvm and trial.pins == Pins() and trial.device is None
        if own and as_written and all(lock.request != plan.request for lock in own):
            progress.notice(f"The lock of {trial.case.name} is out of date; `lab lock` renews it.")
        return lock_for(self.settings, plan.request, own)


@dataclass(frozen=True)
class Prepared:
    setup: Setup
    runtime: Runtime
    base: Base
    plan: Plan
    lock: Lock
    installed: Installed
    gpus: tuple[gpu.Gpu, ...]  # those that it may run on

    @property
    def deviations(self) -> tuple[Deviation, ...]:
        sources = (self.setup.variant, self.base, self.plan, self.lock)
        return tuple(deviation for source in sources for deviation in source.deviations)

    @contextmanager
    def card(self) -> Iterator[gpu.Gpu | None]:
        with gpu.lease(self.setup.settings.home, self.gpus) if self.gpus else nullcontext() as card:
            yield card

    @contextmanager
    def harness(self, card: gpu.Gpu | None = None, warm: bool = False) -> Iterator[Harness]:
        files, uuids = self.setup.trial.case.files, [card.uuid] if card else []
        layer, limits = self.installed.layer, self.setup.limits
        with open_harness(self.runtime, layer, files, limits, uuids, warm) as harness:
            yield harness

    def outcome(self, run: Run, replaced: dict[str, bytes] | None = None) -> Outcome:
        case = self.setup.trial.case

        def source_line(frame: Frame) -> str | None:
            if frame.file not in case.files or not frame.line:
                return None
            content = (replaced or {}).get(frame.file) or case.read(frame.file)
            line = content.splitlines()[frame.line - 1 : frame.line]
            return line[0].decode("utf-8-sig", "replace").strip() if line else None

        return outcome_of(run.ending, run.output, source_line)


def set_up(trial: Trial, settings: Settings) -> Setup:
    case = trial.case
    variant = variant_of(case, trial.variant)
    named = _named_in(trial.pins) or trial.tvm
    tvm = find_tvm(settings, trial.tvm or named or _own_ref(variant), trial.source)
    at_own_tvm = named is None or tvm.is_same(_own_ref(variant))
    if trial.variant is None and not at_own_tvm:
        variant = variant_for(case, tvm.version)
        at_own_tvm = tvm.is_same(_own_ref(variant))
    pins = variant.pins.overlaid(trial.pins)
    device: Device = trial.device or variant.device
    constraints = Constraints(pins, firm=pins if at_own_tvm else trial.pins, device=device)
    return Setup(trial, settings, tvm, variant, constraints, at_own_tvm)


def _own_ref(variant: ResolvedVariant) -> str:
    return variant.pins.tvm or _named_in(variant.pins) or "latest"


def _named_in(pins: Pins) -> str | None:
    """`apache-tvm==0.26.0` among the packages, as a script's header has it, is a pin of TVM."""
    for spec in pins.packages:
        if package_name(spec) == PROJECT:
            exact = (s.version for s in Requirement(spec).specifier if s.operator == "==")
            return next((version.removesuffix(".*") for version in exact), None)
    return None


def prepare(setup: Setup, to_run: bool = True) -> Prepared:
    """Build what is missing. Raises Skipped or Unbuildable, and checks the cheap things first."""
    trial, settings = setup.trial, setup.settings
    if to_run:
        _check_attachments(trial.case, setup.variant)
    plan = setup.tvm.plan(setup.constraints)
    # A pull request or a fork is a stranger's code, even under a case that ships with lab.
    own_code = plan.request.tvm_wheel or (setup.at_own_tvm and settings.repo is None)
    runtime = open_runtime(settings, trusted=trial.case.bundled and bool(own_code))
    gpus = _gpus(setup, runtime, plan) if to_run and setup.constraints.device == "gpu" else []
    lock = setup.lock(plan)
    base = runtime.base(_base_name(setup, lock))
    packages = stack.packages_layer(settings, stack.toolchain_layer(settings, base, lock), lock)
    installed = setup.tvm.install(runtime, lock, packages, setup.constraints)
    runtime.ensure(installed.layer)
    return Prepared(setup, runtime, base, plan, lock, installed, tuple(gpus))


def _base_name(setup: Setup, lock: Lock) -> str:
    name = setup.constraints.pins.base or setup.settings.base
    return str(lock.base) if lock.pins_base(name) else name


def _check_attachments(case: Case, variant: ResolvedVariant) -> None:
    for need in variant.needs:
        if need.file not in case.files:
            raise Skipped(
                f"It needs the file {need.file}. Get it from {need.source}, and put it at "
                f"{Path(case.path, need.file)}."
            )


def _gpus(setup: Setup, runtime: Runtime, plan: Plan) -> list[gpu.Gpu]:
    linked = wheel_table()["cuda"] if plan.request.tvm_wheel else None
    with gpu_required(setup.trial):
        toolkit = plan.request.cuda or wheel_table()["cuda"]
        return gpu.usable(runtime.gpus(), setup.settings.gpus, toolkit, linked)


@contextmanager
def gpu_required(trial: Trial) -> Iterator[None]:
    """Under --require-gpu, a skip in this block is a fault of the machine."""
    try:
        yield
    except Skipped as skip:
        if not trial.require_gpu:
            raise
        advice = skip.advice or "Run it on a machine with a GPU, or leave out --require-gpu."
        raise MachineError(skip.message, advice) from None


def own_locks(trial: Trial) -> list[Lock]:
    if trial.locks is not None:
        return list(trial.locks)
    return read_locks(trial.case.path / LOCK_FILE) if trial.case.path.is_dir() else []
