"""Probers, which decide what a bisect tests on each version: a failure, a build error or a metric.

To add a kind of test, write one module in this package and list its prober in `_KINDS`.
"""

from lab.bisect.probers.base import Prober
from lab.bisect.probers.build_failure import BuildFailureProber
from lab.bisect.probers.failure import FailureProber
from lab.bisect.probers.metric import MetricProber
from lab.bisect.request import Request
from lab.bisect.runner import Runner

__all__ = ["Prober", "open_prober"]

_KINDS: tuple[type[Prober], ...] = (MetricProber, BuildFailureProber, FailureProber)


def open_prober(request: Request, runner: Runner) -> Prober:
    return next(kind for kind in _KINDS if kind.applies(request))(request, runner)
