"""Installs a plan's environment, and starts jobs and the harness inside it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace

from lab import state
from lab.case.model import Deviation
from lab.case.private import secrets_of
from lab.case.variants import SEARCH_PATHS, exports
from lab.environment.install import Installed, install
from lab.environment.spec import EnvironmentSpec
from lab.environment.stack import MAKE_HOME_FILES
from lab.runtime import gpu
from lab.runtime.choose import open_runtime
from lab.runtime.protocol import Job, Layer, Runtime
from lab.settings import Settings
from lab.trial.checks import usable_gpus
from lab.trial.harness import CompilerWanted, Execution, Harness, Sandbox
from lab.trial.model import Plan, Setup

_NO_DRIVER = """\
if [ -d "$LAB_TOOLCHAIN/no-driver" ]; then
    export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$LAB_TOOLCHAIN/no-driver"
fi
"""
# Unoptimised code has larger frames, and would overflow a stack that a release build fits in.
_LARGER_STACK = "ulimit -S -s 131072 2>/dev/null || :\n"
_VARIABLES = {
    "PYTHONUNBUFFERED": "1",  # Otherwise a crash would lose the last lines of output.
    "PYTHONHASHSEED": "0",  # so that a run does not differ from the last by chance
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
}


@dataclass(frozen=True)
class Prepared:
    """A plan whose environment is installed on this machine."""

    plan: Plan
    settings: Settings
    runtime: Runtime
    installed: Installed
    gpus: tuple[gpu.Gpu, ...]  # the GPUs that the trial may run on

    @property
    def setup(self) -> Setup:
        return self.plan.setup

    @property
    def spec(self) -> EnvironmentSpec:
        """Return the installed spec, which differs from the plan's only if the base system does."""
        return replace(self.plan.spec, system=self.installed.base.system)

    @property
    def deviations(self) -> tuple[Deviation, ...]:
        return (*self.plan.deviations, *self.installed.base.deviations)

    def card(self) -> AbstractContextManager[gpu.Gpu | None]:
        """Return a context manager that waits for and reserves a GPU, or gives None on the CPU."""
        return gpu.lease(self.settings.home, self.gpus) if self.gpus else nullcontext()

    def install_compiler(self) -> Layer:
        """Install g++ if the environment lacks it, and return the top layer, which has it."""
        if compiler := self.installed.compiler:
            self.runtime.ensure(compiler)
        return compiler or self.installed.layer

    def with_compiler_if_wanted(self, run: Callable[[], Execution]) -> Execution:
        """Call `run`, and if its script asks for the compiler, install that and call it again."""
        started = time.monotonic()
        try:
            return run()
        except CompilerWanted:
            self.install_compiler()
            lost = time.monotonic() - started
            return replace(run(), install_seconds=lost)

    def job(self, command: str, gpus: Sequence[str]) -> Job:
        """Return a job that runs a shell command with the script's files and variables."""
        case, variables = self.setup.case, self.setup.variant.env
        files = {f"case/{name}": file for name, file in case.files.items()}
        # Any user of the machine can read a command line, so private values do not go in one.
        private = {k: v for k, v in secrets_of(case).variables.items() if k not in SEARCH_PATHS}
        public = {name: value for name, value in variables.items() if name not in private}
        preamble = MAKE_HOME_FILES + _NO_DRIVER * (not gpus) + exports(public)
        if self.spec.recipe and self.spec.recipe.profile == "quick":
            preamble += _LARGER_STACK
        env = _VARIABLES | {"LAB_DEVICE": "gpu" if gpus else "cpu"} | private
        layer, limits = self.installed.layer, replace(self.setup.limits, seconds=None)
        if (compiler := self.installed.compiler) and self.runtime.has(compiler):
            layer = self.install_compiler()  # This only records its use.
        return Job(layer, preamble + command, files, env, limits=limits, gpus=tuple(gpus))

    @contextmanager
    def harness(
        self, card: gpu.Gpu | None = None, warm: bool = False, lifetime: float | None = None
    ) -> Iterator[Harness]:
        """Start a container and yield its harness, for one run or, if `warm` is true, for many.

        After `lifetime` seconds the container kills itself, even if lab has hung or died.
        """
        case = self.setup.case
        guard = f"timeout --foreground -s KILL {lifetime:.0f} " if lifetime else ""
        job = self.job(f'exec {guard}python "$LAB_INPUT/harness"', [card.uuid] if card else [])
        job = replace(job, files={**job.files, "harness": state.bundled("images") / "harness"})
        with self.runtime.start(job) as session:
            sandbox = Sandbox(
                limits=self.setup.limits,
                links=case.links,
                folders=case.folders,
                has_gpu=bool(card),
                is_reused=warm,
                harness_enforces_limits=not self.runtime.enforces_limits(),
            )
            yield Harness(session, sandbox)


def prepare(plan: Plan, settings: Settings, to_run: bool = True) -> Prepared:
    """Install and build whatever is missing from the plan's environment.

    Without `to_run`, it is installed as one whole image, and needs no GPU.
    Raise Skipped if the trial cannot run here, and Unbuildable if the environment cannot be built.
    """
    runtime = open_runtime(settings, plan.trusted)
    gpus = usable_gpus(plan.setup, plan.spec.lock.request, runtime, settings) if to_run else ()
    installed = install(settings, runtime, plan.spec, as_image=not to_run)
    return Prepared(plan, settings, runtime, installed, gpus)
