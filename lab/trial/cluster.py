"""Trials on Dask distributed. Dask does the scheduling, and runs again what a lost worker had."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError, as_completed
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

from lab import __version__
from lab.errors import InputError, LabError, MachineError, NetworkError
from lab.runtime import choose
from lab.settings import Settings, load_settings
from lab.trial.model import Plan
from lab.trial.publish import RawResult
from lab.trial.running import run_raw

# What bears on a verdict comes from the user. The rest, such as `home`, is each worker's own.
_SENT = ("runtime", "repo", "offline", "base", "timeout", "memory", "cache")
_PATIENCE = 30
T = TypeVar("T")
R = TypeVar("R")


@contextmanager
def cluster_pool(settings: Settings) -> Iterator[Callable[[Plan], Future[RawResult]]]:
    with _connect(str(settings.scheduler)) as client:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        has_gpus = any(worker["resources"].get("GPU") for worker in workers)

        def submit(plan: Plan) -> Future[RawResult]:
            # With no GPU in the cluster the trial must still run, to be skipped and not to hang.
            resources = {"GPU": 1} if plan.setup.device == "gpu" and has_gpus else None
            # Not pure, or Dask would merge the repeats of a trial into one.
            executor = client.get_executor(pure=False, resources=resources)
            remote = executor.submit(_Task(run_raw, _with_files(plan), settings))
            local: Future[RawResult] = Future()
            remote.add_done_callback(partial(_bring_home, local))
            return local

        yield submit


@cache
def system_of_workers(settings: Settings, base: str, trusted: bool) -> str:
    """What the name of a base image stands for on the cluster. One worker is asked."""
    (system,) = spread(settings, _system, lambda _: [(base, trusted)])
    return system


def _system(asked: tuple[str, bool], settings: Settings) -> str:
    base, trusted = asked
    return choose.open_runtime(settings, trusted).base(base).system


def spread(
    settings: Settings, work: Callable[[T, Settings], R], parts: Callable[[int], Sequence[T]]
) -> Iterator[R]:
    """`parts` divides the work among a number of workers. Gives each part's result as it ends."""
    with _connect(str(settings.scheduler)) as client:
        count, executor = len(client.nthreads()), client.get_executor(pure=False)
        tasks = [executor.submit(_Task(work, part, settings)) for part in parts(count)]
        for task in as_completed(tasks):
            try:
                yield task.result()
            except Exception as error:
                raise _as_lab_error(error) from None


class _Task:
    """A call on a worker. No dataclass, which Dask would take apart in search of futures."""

    def __init__(self, work: Callable[[T, Settings], Any], given: T, settings: Settings) -> None:
        self.work, self.version = partial(work, given), __version__
        self.sent = {name: x for name in _SENT if (x := getattr(settings, name)) is not None}

    def __call__(self) -> Any:
        if self.version != __version__:
            raise MachineError(
                f"A worker has lab {__version__}, and this is lab {self.version}.",
                f"Install the same version for its Python, {sys.executable}.",
            )
        choose.forget()
        return self.work(replace(load_settings(), **self.sent))


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask.", "pip install 'tvm-lab[dask]'") from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise NetworkError(
            f"No Dask scheduler answers at {address}: {error}",
            "Start one with `dask scheduler --host 127.0.0.1 --no-dashboard`.",
        ) from None
    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except (TimeoutError, OSError):
        client.close()
        raise MachineError(
            f"The Dask cluster at {address} has no worker.", f"Start one: dask worker {address}"
        ) from None
    return client


def _with_files(plan: Plan) -> Plan:
    """The plan with the content of the case's files, which a worker cannot read from this disk."""
    setup, case = plan.setup, plan.setup.case
    case = replace(case, files={name: case.read(name) for name in case.files})
    return replace(plan, setup=replace(setup, trial=replace(setup.trial, case=case)))


def _bring_home(local: Future[RawResult], remote: Future[RawResult]) -> None:
    with suppress(InvalidStateError):  # The caller has cancelled it.
        try:
            local.set_result(remote.result())
        except BaseException as error:
            local.set_exception(_as_lab_error(error))


def _as_lab_error(error: BaseException) -> LabError:
    if isinstance(error, LabError):
        return error
    advice = "See the workers' logs. Each needs lab installed in its Python."
    return MachineError(f"The cluster lost a task: {error!r}", advice)
