"""Many models in one container, which has imported TVM: that is most of a small model's time.

Each model still gets a new process and an empty folder.
"""

import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from lab.case.model import Case
from lab.case.onnx import is_model
from lab.errors import MachineError, NoAnswer, Skipped
from lab.settings import Settings
from lab.trial.harness import Execution, Invocation
from lab.trial.model import Plan
from lab.trial.prepare import prepare
from lab.trial.publish import RawResult
from lab.trial.reruns import WarmContainer
from lab.trial.running import run_prepared, run_raw, stopped

# A larger model takes longer to compile than a container takes to start.
_LARGEST = 8 << 20
_PRELOAD = ("lab_onnx_warmup",)


class WarmRunner:
    """Runs plans in one thread. A plan that cannot share the container gets one of its own."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sandbox: object = None  # all that the open container's plans have in common
        self._box: WarmContainer | None = None

    def __call__(self, plan: Plan) -> RawResult:
        started = time.monotonic()
        if _can_share(plan) and (box := self._box_for(plan)):
            files = {name: plan.setup.case.read(name) for name in plan.setup.case.files}

            def start(invocation: Invocation) -> Execution:
                return box.run(replace(invocation, files=files, preload=_PRELOAD))

            prepared = replace(box.prepared, plan=plan)
            try:
                raw = run_prepared(prepared, time.monotonic() - started, start)
                # A fork can hang on a lock that some library's thread held.
                if raw.result.verdict != "unbuildable" and raw.result.category != "timeout":
                    return raw
            except Skipped as skip:
                return RawResult(stopped(plan.setup, skip).replace(spec=prepared.spec.key))
            except MachineError:
                pass
            # A TVM that does not import can crash the harness, or fail in a new way after it.
            self.close()
        return run_raw(plan, self._settings)

    def close(self) -> None:
        if box := self._box:
            self._box = None
            box.close()

    def _box_for(self, plan: Plan) -> WarmContainer | None:
        """The container for this environment. None once one has failed in it."""
        setup = plan.setup
        limits = replace(
            setup.limits, scratch=_LARGEST + (setup.limits.scratch or 0) - setup.case.size
        )
        sandbox = (plan.spec.key, limits, setup.variant.env, setup.trial.source)
        if sandbox != self._sandbox:
            self.close()
            self._sandbox = None
            empty = Case("", Path(), setup.case.spec, private_env=setup.case.private_env)
            shared = replace(setup, trial=replace(setup.trial, case=empty), limits=limits)
            with suppress(NoAnswer):
                prepared = prepare(replace(plan, setup=shared), self._settings)
                self._box = WarmContainer(prepared, None, ExitStack())
            self._sandbox = sandbox
        return self._box


def _can_share(plan: Plan) -> bool:
    """A process that has loaded CUDA cannot fork, and a case's folder may hold anything."""
    setup, case = plan.setup, plan.setup.case
    is_bare_model = case.path.is_file() and is_model(case) and not (case.links or case.folders)
    return (
        is_bare_model and case.size <= _LARGEST and setup.device != "gpu" and not setup.trial.keep
    )
