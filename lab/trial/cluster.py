"""Runs trials on a Dask distributed cluster.

Dask does the scheduling, and reruns the tasks of any worker that is lost.
"""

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

# Settings that affect a verdict are sent from the user's machine. Each worker keeps its own value
# for the rest, such as `home`.
_FORWARDED_SETTINGS = ("runtime", "repo", "offline", "base", "timeout", "memory", "cache")
_CONNECT_SECONDS = 30
T = TypeVar("T")
R = TypeVar("R")


@contextmanager
def cluster_pool(settings: Settings) -> Iterator[Callable[[Plan], Future[RawResult]]]:
    """Connect to the cluster, and yield a function that submits a plan and returns a future."""
    with _connect(str(settings.scheduler)) as client:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        has_gpus = any(worker["resources"].get("GPU") for worker in workers)

        def submit(plan: Plan) -> Future[RawResult]:
            # If the cluster has no GPU, the trial must still be scheduled, so that it is skipped
            # instead of waiting for ever.
            resources = {"GPU": 1} if plan.setup.device == "gpu" and has_gpus else None
            # With pure=True, Dask would merge the repeats of a trial into one task.
            executor = client.get_executor(pure=False, resources=resources)
            remote = executor.submit(_Task(run_raw, _with_files_inlined(plan), settings))
            local: Future[RawResult] = Future()
            remote.add_done_callback(partial(_copy_result, local))
            return local

        yield submit


@cache
def system_of_workers(settings: Settings, base: str, trusted: bool) -> str:
    """Return the system that the base image name `base` resolves to, by asking one Dask worker."""
    (system,) = map_on_workers(settings, _base_system, lambda _: [(base, trusted)])
    return system


def _base_system(request: tuple[str, bool], settings: Settings) -> str:
    base, trusted = request
    return choose.open_runtime(settings, trusted).base(base).system


def map_on_workers(
    settings: Settings, work: Callable[[T, Settings], R], parts: Callable[[int], Sequence[T]]
) -> Iterator[R]:
    """Run `work` on the Dask workers, and yield each result as it completes.

    `parts` takes the number of workers and returns the argument for each task.
    """
    with _connect(str(settings.scheduler)) as client:
        count, executor = len(client.nthreads()), client.get_executor(pure=False)
        tasks = [executor.submit(_Task(work, part, settings)) for part in parts(count)]
        for task in as_completed(tasks):
            try:
                yield task.result()
            except Exception as error:
                raise _as_lab_error(error) from None


class _Task:
    """A function call to run on a Dask worker, with the user's settings and a version check.

    This is not a dataclass, because Dask takes dataclasses apart in search of futures.
    """

    def __init__(self, work: Callable[[T, Settings], Any], argument: T, settings: Settings) -> None:
        self.work, self.version = partial(work, argument), __version__
        self.overrides = {
            name: x for name in _FORWARDED_SETTINGS if (x := getattr(settings, name)) is not None
        }

    def __call__(self) -> Any:
        if self.version != __version__:
            raise MachineError(
                f"A worker has lab {__version__}, and this is lab {self.version}.",
                f"Install the same version for its Python, {sys.executable}.",
            )
        choose.clear_cached_runtimes()
        return self.work(replace(load_settings(), **self.overrides))


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask.", "pip install 'tvm-lab[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise NetworkError(
            f"No Dask scheduler answers at {address}: {error}",
            "Start one with `dask scheduler --host 127.0.0.1 --no-dashboard`.",
        ) from None
    try:
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except (TimeoutError, OSError):
        client.close()
        raise MachineError(
            f"The Dask cluster at {address} has no worker.", f"Start one: dask worker {address}"
        ) from None
    return client


def _with_files_inlined(plan: Plan) -> Plan:
    """Return the plan with the case's files read into memory, as a worker cannot read this disk."""
    setup, case = plan.setup, plan.setup.case
    case = replace(case, files={name: case.read(name) for name in case.files})
    return replace(plan, setup=replace(setup, trial=replace(setup.trial, case=case)))


def _copy_result(local: Future[RawResult], remote: Future[RawResult]) -> None:
    """Complete `local` with the result of `remote`, converting any exception to a LabError."""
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
