"""Checks for problems that would stop a run, before anything is downloaded or built."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.case.lock import LockRequest
from lab.errors import InputError, MachineError, Skipped
from lab.project.releases import wheel_table
from lab.runtime import gpu
from lab.runtime.protocol import Runtime
from lab.settings import Settings
from lab.text import format_size
from lab.trial.model import Setup, Trial


def check_case(setup: Setup) -> None:
    """Raise if the case lacks a file or a variable, or is too large for the run's memory."""
    case, memory = setup.case, setup.limits.memory or 0
    for need in setup.variant.needs:
        if need.file not in case.files:
            raise Skipped(
                f"It needs the file {need.file}. Get it from {need.source}, and put it at "
                f"{Path(case.path, need.file)}."
            )
    if missing := [name for name in case.spec.needs_env if name not in setup.variant.env]:
        flags = " ".join(f"--env {name}=VALUE" for name in missing)
        raise Skipped(f"It needs variables whose values are not stored in the case. Add {flags}.")
    # A run's copy of the case is stored in memory, and must not itself exhaust the limit.
    if case.size > memory / 2:
        raise InputError(
            f"The files of {case.name} take {format_size(case.size)}, and the limit is half of a "
            f"run's memory, which is {format_size(memory)}.",
            "Leave out what the script does not read, or raise --memory.",
        )


def usable_gpus(
    setup: Setup, request: LockRequest, runtime: Runtime, settings: Settings
) -> tuple[gpu.Gpu, ...]:
    """Return the GPUs that the trial can run on, or () for a CPU trial.

    Raise Skipped if the trial needs a GPU and none fits.
    """
    if setup.device != "gpu":
        return ()
    linked = wheel_table()["cuda"] if request.tvm_wheel else None
    with gpu_required(setup.trial):
        toolkit = request.cuda or wheel_table()["cuda"]
        return tuple(gpu.usable(runtime.gpus(), settings.gpus, toolkit, linked))


@contextmanager
def gpu_required(trial: Trial) -> Iterator[None]:
    """Turn Skipped into MachineError inside this block if the trial has `--require-gpu`."""
    try:
        yield
    except Skipped as skip:
        if not trial.require_gpu:
            raise
        advice = skip.advice or "Run it on a machine with a GPU, or leave out --require-gpu."
        raise MachineError(skip.message, advice) from None
