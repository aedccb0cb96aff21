"""From a trial to an environment that is ready to run it."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from lab import progress, state
from lab.case.model import Case, Deviation
from lab.case.onnx import is_model
from lab.case.variants import ResolvedVariant, exports, plain_command
from lab.environment.constraints import Plan
from lab.environment.install import Installed, install
from lab.environment.spec import EnvironmentSpec
from lab.environment.stack import MAKE_HOME_FILES
from lab.errors import InputError, MachineError, Skipped
from lab.outcome.model import Outcome
from lab.outcome.parse import outcome_of
from lab.project.releases import wheel_table
from lab.runtime import gpu
from lab.runtime.choose import open_runtime
from lab.runtime.protocol import Job, Runtime
from lab.text import format_size
from lab.trial.harness import Harness, Run
from lab.trial.planning import request_of, spec_of
from lab.trial.setup import Setup
from lab.trial.spec import Trial

_NO_DRIVER = """\
if [ -d "$LAB_TOOLCHAIN/no-driver" ]; then
    export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$LAB_TOOLCHAIN/no-driver"
fi
"""
_VARIABLES = {
    "PYTHONUNBUFFERED": "1",  # or a crash would take the last lines with it
    "PYTHONHASHSEED": "0",  # so that a run does not differ from the last by chance
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
}


@dataclass(frozen=True)
class Prepared:
    setup: Setup
    runtime: Runtime
    spec: EnvironmentSpec
    installed: Installed
    gpus: tuple[gpu.Gpu, ...]  # those that it may run on

    @property
    def deviations(self) -> tuple[Deviation, ...]:
        sources = (self.setup, self.setup.tvm, self.installed.base, self.spec, self.spec.lock)
        return tuple(deviation for source in sources for deviation in source.deviations)

    def card(self) -> AbstractContextManager[gpu.Gpu | None]:
        return gpu.lease(self.setup.settings.home, self.gpus) if self.gpus else nullcontext()

    def job(self, command: str, gpus: Sequence[str]) -> Job:
        """A job that sees what the script sees."""
        files = {f"case/{name}": file for name, file in self.setup.trial.case.files.items()}
        opening = MAKE_HOME_FILES + _NO_DRIVER * (not gpus) + exports(self.setup.variant.env)
        env = _VARIABLES | {"LAB_DEVICE": "gpu" if gpus else "cpu"}
        layer, limits = self.installed.layer, replace(self.setup.limits, seconds=None)
        return Job(layer, opening + command, files, env, limits=limits, gpus=tuple(gpus))

    @contextmanager
    def harness(
        self, card: gpu.Gpu | None = None, warm: bool = False, lifetime: float | None = None
    ) -> Iterator[Harness]:
        """For one run or, if `warm`, for many: each in a fresh folder and a new process.

        After `lifetime` seconds it is killed from inside, whatever has become of lab.
        """
        case, variant = self.setup.trial.case, self.setup.variant
        guard = f"timeout --foreground -s KILL {lifetime:.0f} " if lifetime else ""
        job = self.job(f'exec {guard}python "$LAB_INPUT/harness"', [card.uuid] if card else [])
        job = replace(job, files={**job.files, "harness": state.bundled("images") / "harness"})
        constant = {"links": case.links, "folders": case.folders, **vars(self.setup.limits)}
        constant |= {"gpu": bool(card), "last": not warm}
        with self.runtime.start(job) as session:
            constant["enforce"] = not self.runtime.enforces_limits()
            yield Harness(session, constant, {variant.script: plain_command(case, variant)[1:]})

    def outcome(self, run: Run, replaced: dict[str, bytes] | None = None) -> Outcome:
        case, replaced = self.setup.trial.case, replaced or {}
        is_labs_own = is_model(case) and not any(name.endswith(".py") for name in replaced)
        case = replace(case, files={name: replaced.get(name, x) for name, x in case.files.items()})
        return outcome_of(run.ending, run.output, case, is_labs_own)


def prepare(setup: Setup, to_run: bool = True) -> Prepared:
    """Build what is missing. Raises Skipped or Unbuildable, and checks the cheap things first."""
    trial, settings = setup.trial, setup.settings
    if to_run:
        _check_attachments(trial.case, setup.variant)
        _check_size(setup)
    plan = request_of(setup)
    # A pull request or a fork is a stranger's code, even under a case that ships with lab.
    own_code = plan.request.tvm_wheel or (setup.at_own_tvm and settings.repo is None)
    runtime = open_runtime(settings, trusted=trial.case.bundled and bool(own_code))
    gpus = _gpus(setup, runtime, plan) if to_run and setup.constraints.device == "gpu" else []
    spec = spec_of(setup, plan)
    if plan.request.tvm_wheel and setup.constraints.pins.cuda:
        progress.notice(
            f"On a wheel, CUDA {plan.request.cuda} is only the compiler: TVM {setup.tvm.ref} "
            f"itself was built with CUDA {wheel_table()['cuda']}."
        )
    installed = install(settings, runtime, spec, bool(trial.source and trial.source.mounted))
    return Prepared(setup, runtime, spec, installed, tuple(gpus))


def _check_attachments(case: Case, variant: ResolvedVariant) -> None:
    for need in variant.needs:
        if need.file not in case.files:
            raise Skipped(
                f"It needs the file {need.file}. Get it from {need.source}, and put it at "
                f"{Path(case.path, need.file)}."
            )


def _check_size(setup: Setup) -> None:
    """A run's copy of the case is in memory, and must not be what makes it run out."""
    case, memory = setup.trial.case, setup.limits.memory or 0
    if case.size > memory / 2:
        raise InputError(
            f"The files of {case.name} take {format_size(case.size)}, and the limit is half of a "
            f"run's memory, which is {format_size(memory)}.",
            "Leave out what the script does not read, or raise --memory.",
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
