"""Runs many ONNX models in one container that has already imported TVM.

The import takes most of a small model's time. Each model still gets a new process and an empty
folder.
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
from lab.trial.running import result_without_run, run_prepared, run_raw

# A larger model takes longer to compile than a container takes to start.
_MAX_MODEL_BYTES = 8 << 20
_PRELOAD = ("lab_onnx_warmup",)


class WarmRunner:
    """A callable that runs plans in one thread, reusing one container for small ONNX models.

    A plan that cannot share the container gets its own.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._container_key: object = None  # what plans must have in common to share the container
        self._container: WarmContainer | None = None

    def __call__(self, plan: Plan) -> RawResult:
        started = time.monotonic()
        if _can_share(plan) and (container := self._container_for(plan)):
            files = {name: plan.setup.case.read(name) for name in plan.setup.case.files}

            def execute(invocation: Invocation) -> Execution:
                return container.run(replace(invocation, files=files, preload=_PRELOAD))

            prepared = replace(container.prepared, plan=plan)
            try:
                raw = run_prepared(prepared, time.monotonic() - started, execute)
                # A fork can hang on a lock that some library's thread held.
                if raw.result.verdict != "unbuildable" and raw.result.category != "timeout":
                    return raw
            except Skipped as skip:
                return RawResult(
                    result_without_run(plan.setup, skip).replace(spec=prepared.spec.key)
                )
            except MachineError:
                pass
            # A TVM that does not import can crash the harness, or fail in a new way after it.
            self.close()
        return run_raw(plan, self._settings)

    def close(self) -> None:
        if container := self._container:
            self._container = None
            container.close()

    def _container_for(self, plan: Plan) -> WarmContainer | None:
        """Return the shared container for the plan's environment, replacing any other.

        Return None if that environment could not be prepared, or its container has already failed.
        """
        setup = plan.setup
        limits = replace(
            setup.limits, scratch=_MAX_MODEL_BYTES + (setup.limits.scratch or 0) - setup.case.size
        )
        key = (plan.spec.key, limits, setup.variant.env, setup.trial.source)
        if key != self._container_key:
            self.close()
            self._container_key = None
            empty = Case("", Path(), setup.case.spec, private_env=setup.case.private_env)
            shared = replace(setup, trial=replace(setup.trial, case=empty), limits=limits)
            with suppress(NoAnswer):
                prepared = prepare(replace(plan, setup=shared), self._settings)
                self._container = WarmContainer(prepared, None, ExitStack())
            self._container_key = key
        return self._container


def _can_share(plan: Plan) -> bool:
    """Return whether the plan is a small, bare ONNX model on the CPU, which can share a container.

    A process that has loaded CUDA cannot fork, and a case's folder may contain anything.
    """
    setup, case = plan.setup, plan.setup.case
    is_bare_model = case.path.is_file() and is_model(case) and not (case.links or case.folders)
    return (
        is_bare_model
        and case.size <= _MAX_MODEL_BYTES
        and setup.device != "gpu"
        and not setup.trial.keep
    )
