"""Runs a case many times, with some files replaced, in one container that has a deadline."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from lab.case.onnx import RUNNER, runner_package
from lab.errors import MachineError
from lab.runtime.gpu import Gpu
from lab.trial.attempt import Attempt, attempt
from lab.trial.harness import Execution, Harness, Invocation
from lab.trial.prepare import Prepared

# A container accepts new runs for this long. It exits by itself once the last run must be over,
# so that it does not stay for ever if lab hangs or is disconnected.
OPEN_SECONDS = 600.0
GRACE_SECONDS = 60.0


class WarmContainer:
    """A container that stays open between runs, and is replaced when it gets old."""

    def __init__(self, prepared: Prepared, card: Gpu | None, stack: ExitStack) -> None:
        self.prepared, self.card, self._stack = prepared, card, stack
        self.attempts = 0  # how many times the case's own script has run
        self._harness: Harness | None = None
        self._started = 0.0
        self._lifetime = OPEN_SECONDS + (prepared.setup.limits.seconds or 0) + GRACE_SECONDS

    def run(self, invocation: Invocation) -> Execution:
        """Run an invocation, first starting a new container if there is none or it is too old."""
        return self.prepared.with_compiler_if_wanted(partial(self._run, invocation))

    def _run(self, invocation: Invocation) -> Execution:
        if self._harness is None or time.time() - self._started > OPEN_SECONDS:
            self.close()
            self._started = time.time()  # Unlike the monotonic clock, it counts a laptop's sleep.
            opened = self.prepared.harness(self.card, warm=True, lifetime=self._lifetime)
            self._harness = self._stack.enter_context(opened)
        try:
            execution = self._harness.run(invocation)
        except MachineError:
            self.close()
            if time.time() - self._started < self._lifetime:
                raise
            return self._run(invocation)  # Lab was suspended past the deadline.
        # At a limit, the harness may have been killed along with the script.
        if execution.used_up or execution.ending.limit or execution.ending.oom:
            self.close()
        return execution

    def attempt(self, how: Invocation) -> Attempt:
        """Run the case's script once."""
        self.attempts += 1
        return attempt(self.prepared.setup, self.run, how)

    def reproduction(self, how: Invocation) -> Attempt | None:
        """Run the script up to `repeat` times, and return the first reproduction or None."""
        attempts = (self.attempt(how) for _ in range(self.prepared.setup.trial.repeat))
        return next((x for x in attempts if x.judgement.verdict == "reproduced"), None)

    def run_model_tool(
        self,
        name: str,
        argument: str = "",
        files: Mapping[str, bytes] | None = None,
        collect: Sequence[str] = (),
        preload: Sequence[str] = (),
    ) -> Execution:
        """Run the module `name` of images/lab_onnx in the container."""
        command = ["-m", f"{RUNNER}.{name}", *filter(None, [argument])]
        given = {**runner_package(), **(files or {})}
        return self.run(
            Invocation(command, given, collect=collect, preload=preload, skip_shutdown=True)
        )

    def close(self) -> None:
        """Stop the container. The next run starts a new one."""
        self._stack.close()
        self._harness = None


def repeats_share_container(prepared: Prepared) -> bool:
    """Return whether repeated runs should share a `WarmContainer`.

    A GPU would stay reserved, and the local runtime starts a job in no time.
    """
    return prepared.runtime.name == "docker" and not prepared.gpus


@contextmanager
def warm_container(prepared: Prepared) -> Iterator[WarmContainer]:
    with prepared.card() as card, ExitStack() as stack:
        yield WarmContainer(prepared, card, stack)
