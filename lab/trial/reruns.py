"""Many runs of a case, each with some files replaced, in one container that has a deadline."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from lab import state
from lab.case.model import Signature
from lab.errors import MachineError
from lab.outcome.model import Outcome
from lab.outcome.verdict import judge
from lab.runtime.gpu import Gpu
from lab.trial.harness import Harness, Run
from lab.trial.prepare import Prepared

# A container takes new runs for this long. It ends by itself once the last of them must be over,
# so that one whose lab is frozen or cut off does not stay for ever.
OPEN_SECONDS = 600.0
GRACE_SECONDS = 60.0


@dataclass(frozen=True)
class Failure:
    outcome: Outcome
    output: str


class WarmContainer:
    def __init__(self, prepared: Prepared, card: Gpu | None, stack: ExitStack) -> None:
        self.prepared, self.card, self._stack = prepared, card, stack
        self.runs = Counter[str]()  # by script
        self._harness: Harness | None = None
        self._started = 0.0
        self._lifetime = OPEN_SECONDS + (prepared.setup.limits.seconds or 0) + GRACE_SECONDS

    def run(self, script: str, files: Mapping[str, bytes], **options: Any) -> Run:
        """`options` are those of `Harness.run`."""
        if self._harness is None or time.time() - self._started > OPEN_SECONDS:
            self.close()
            self._started = time.time()  # Unlike the monotonic clock, it counts a laptop's sleep.
            opened = self.prepared.harness(self.card, warm=True, lifetime=self._lifetime)
            self._harness = self._stack.enter_context(opened)
        try:
            run = self._harness.run(script, files=files, **options)
        except MachineError:
            if time.time() - self._started < self._lifetime:
                raise
            return self.run(script, files, **options)  # Lab was suspended past the deadline.
        self.runs[script] += 1
        if run.ending.limit:
            self.close()  # The harness may have gone with the script.
        return run

    def failure(
        self, script: str, files: dict[str, bytes], signature: Signature, **options: Any
    ) -> Failure | None:
        """The first run that fits `signature`, of as many as the trial repeats."""
        watch: Sequence[str] = [signature.output] if signature.output else []
        for _ in range(self.prepared.setup.trial.repeat):
            run = self.run(script, files, watch=watch, **options)
            outcome = self.prepared.outcome(run, files)
            if judge(outcome, run.output, signature).verdict == "reproduced":
                return Failure(outcome, run.output)
        return None

    def close(self) -> None:
        """The next run gets a new container."""
        self._stack.close()
        self._harness = None


def onnx_tool(name: str) -> dict[str, bytes]:
    """The files that a run of one of lab's scripts for models needs."""
    return {x: (state.bundled("images") / x).read_bytes() for x in (name, "onnx_case.py")}


@contextmanager
def warm_container(prepared: Prepared) -> Iterator[WarmContainer]:
    with prepared.card() as card, ExitStack() as stack:
        yield WarmContainer(prepared, card, stack)
