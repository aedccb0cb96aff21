"""Many models in one container, which has imported TVM: that is most of a small model's time.

Each model still gets a new process and an empty folder.
"""

import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from lab.case.model import Case
from lab.case.onnx import is_model
from lab.errors import MachineError, NoAnswer, Skipped
from lab.result import Result
from lab.settings import Settings
from lab.trial.prepare import Prepared, prepare
from lab.trial.reruns import WarmContainer
from lab.trial.run import run_prepared, run_trial, stopped
from lab.trial.setup import set_up
from lab.trial.spec import Trial

# A larger model takes longer to compile than a container takes to start.
_LARGEST = 8 << 20
_PRELOAD = ("lab_onnx_warmup",)


class WarmRunner:
    """Stands for `run_trial` in one thread. What it cannot run warm, it runs as that would."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._shared: Trial | None = None
        self._box: WarmContainer | None = None

    def __call__(self, trial: Trial) -> Result:
        started = time.monotonic()
        if _suits(trial) and (box := self._box_for(trial)):
            files = {name: trial.case.read(name) for name in trial.case.files}
            warm = partial(box.run, files=files, preload=_PRELOAD)
            prepared = _for(box.prepared, trial)
            try:
                result = run_prepared(prepared, time.monotonic() - started, warm)
                # A fork can hang on a lock that some library's thread held.
                if result.verdict != "unbuildable" and result.category != "timeout":
                    return result
            except Skipped as skip:
                return stopped(prepared.setup, skip)
            except MachineError:
                pass
            # A TVM that does not import can crash the harness, or fail in a new way after it.
            self.close()
        return run_trial(trial, self._settings)

    def close(self) -> None:
        if box := self._box:
            self._box = None
            box.close()

    def _box_for(self, trial: Trial) -> WarmContainer | None:
        """Planned once for all trials that differ only in their model."""
        spec = trial.case.spec.replace(title="")
        shared = replace(trial, case=Case("", Path(), spec), locks=())
        if shared != self._shared:
            self.close()
            self._shared = None
            with suppress(NoAnswer):
                prepared = _for(prepare(set_up(trial, self._settings)), shared)
                self._box = WarmContainer(prepared, None, ExitStack())
            self._shared = shared
        return self._box


def _suits(trial: Trial) -> bool:
    """A process that has loaded CUDA cannot fork, and a case's folder may have its own lock."""
    case = trial.case
    is_bare_model = case.path.is_file() and is_model(case) and not (case.links or case.folders)
    return is_bare_model and case.size <= _LARGEST and trial.device != "gpu" and not trial.keep


def _for(prepared: Prepared, trial: Trial) -> Prepared:
    return replace(prepared, setup=replace(prepared.setup, trial=trial))
