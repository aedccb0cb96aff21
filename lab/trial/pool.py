"""Runs plans concurrently, in threads on this machine or on the workers of a Dask cluster."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from lab.runtime import owner
from lab.settings import Settings
from lab.trial.model import Plan
from lab.trial.publish import RawResult
from lab.trial.running import run_raw
from lab.trial.warm import WarmRunner

Submit = Callable[[Plan], Future[RawResult]]


@contextmanager
def plan_runner(settings: Settings, warm: bool) -> Iterator[Callable[[Plan], RawResult]]:
    """Yield a function that runs a plan and can be called from any thread.

    If `warm` is true, each thread keeps a container open and reuses it for ONNX models.
    """
    if not warm:
        yield lambda plan: run_raw(plan, settings)
        return
    runners: dict[int, WarmRunner] = defaultdict(lambda: WarmRunner(settings))
    try:
        yield lambda plan: runners[threading.get_ident()](plan)
    finally:
        for runner in runners.values():
            runner.close()


@contextmanager
def plan_pool(settings: Settings, warm: bool = False) -> Iterator[Submit]:
    """Yield a function that submits a plan and returns a future for its result.

    Plans that are still running when the block ends are stopped.
    """
    if settings.scheduler:
        from lab.trial.cluster import cluster_pool

        with cluster_pool(settings) as submit:
            yield submit
        return
    with plan_runner(settings, warm) as run:
        threads = ThreadPoolExecutor(settings.jobs)
        try:
            yield lambda plan: threads.submit(run, plan)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            with owner.interrupt():
                threads.shutdown()
