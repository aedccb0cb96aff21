"""Trials on Dask distributed. Dask does the scheduling, and runs again what a lost worker had."""

import dataclasses
import sys
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from lab import __version__
from lab.case.variants import variant_of
from lab.errors import InputError, LabError, MachineError, NetworkError
from lab.project.releases import latest_wheel
from lab.result import Result
from lab.runtime import choose
from lab.settings import Settings, load_settings
from lab.trial.planning import own_locks
from lab.trial.pool import Submit
from lab.trial.run import run_trial, write_log
from lab.trial.spec import Trial

# What bears on a verdict comes from the user. The rest, such as `home`, is each worker's own.
_SENT = ("runtime", "repo", "offline", "base", "timeout", "memory", "cache")
_PATIENCE = 30


@contextmanager
def cluster_pool(settings: Settings) -> Iterator[Submit]:
    with _connect(str(settings.scheduler)) as client:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        has_gpus = any(worker["resources"].get("GPU") for worker in workers)
        sent = {name: value for name in _SENT if (value := getattr(settings, name)) is not None}

        def submit(trial: Trial) -> Future[Result]:
            wants_gpu = (trial.device or variant_of(trial.case, trial.variant).device) == "gpu"
            # With no GPU in the cluster the trial must still run, to be skipped and not to hang.
            resources = {"GPU": 1} if wants_gpu and has_gpus else None
            # Not pure, or Dask would merge the repeats of a trial into one.
            executor = client.get_executor(pure=False, resources=resources)
            remote = executor.submit(_on_worker, _Parcel(_packed(trial, settings), sent))
            local: Future[Result] = Future()
            remote.add_done_callback(partial(_bring_home, settings, local))
            return local

        yield submit


class _Parcel:
    """No dataclass, which Dask would take apart in search of futures."""

    def __init__(self, trial: Trial, settings: dict[str, Any]) -> None:
        self.trial = trial
        self.settings = settings
        self.version = __version__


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


def _packed(trial: Trial, settings: Settings) -> Trial:
    """The trial with all that it needs from this machine's disk."""
    case = trial.case
    return dataclasses.replace(
        trial,
        case=dataclasses.replace(case, files={name: case.read(name) for name in case.files}),
        tvm=str(latest_wheel(settings).version) if trial.tvm == "latest" else trial.tvm,
        locks=tuple(own_locks(trial)),
    )


def _on_worker(parcel: _Parcel) -> tuple[Result, str]:
    if parcel.version != __version__:
        raise MachineError(
            f"A worker has lab {__version__}, and this is lab {parcel.version}.",
            f"Install the same version for its Python, {sys.executable}.",
        )
    choose.forget()
    result = run_trial(parcel.trial, dataclasses.replace(load_settings(), **parcel.settings))
    return result, result.output()


def _bring_home(settings: Settings, local: Future[Result], remote: Future[Any]) -> None:
    with suppress(InvalidStateError):  # The caller has cancelled it.
        try:
            result, output = remote.result()
            log = str(write_log(settings, result.case, output)) if result.log else None
            local.set_result(result.model_copy(update={"log": log}))
        except LabError as error:
            local.set_exception(error)
        except BaseException as error:
            advice = "See the workers' logs. Each needs lab installed in its Python."
            local.set_exception(MachineError(f"The cluster lost a trial: {error!r}", advice))
