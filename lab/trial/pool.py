"""Trials at once: threads on this machine, or the workers of a Dask cluster."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from lab.result import Result
from lab.runtime import owner
from lab.settings import Settings
from lab.trial.run import run_trial
from lab.trial.spec import Trial
from lab.trial.warm import WarmRunner

Submit = Callable[[Trial], Future[Result]]


@contextmanager
def trial_runner(settings: Settings, warm: bool) -> Iterator[Callable[[Trial], Result]]:
    """`run_trial`, for any thread. If `warm`, each thread keeps a container for its models."""
    if not warm:
        yield lambda trial: run_trial(trial, settings)
        return
    runners: dict[int, WarmRunner] = defaultdict(lambda: WarmRunner(settings))
    try:
        yield lambda trial: runners[threading.get_ident()](trial)
    finally:
        for runner in runners.values():
            runner.close()


@contextmanager
def trial_pool(settings: Settings, warm: bool = False) -> Iterator[Submit]:
    """A way to submit trials. Those still running when the block ends are stopped."""
    if settings.scheduler:
        from lab.trial.cluster import cluster_pool

        with cluster_pool(settings) as submit:
            yield submit
        return
    with trial_runner(settings, warm) as run:
        threads = ThreadPoolExecutor(settings.jobs)
        try:
            yield lambda trial: threads.submit(run, trial)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            with owner.interrupt():
                threads.shutdown()
