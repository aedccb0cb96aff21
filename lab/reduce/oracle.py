"""Tells whether a case still fails with some of its files replaced, in one warm container."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from lab import state
from lab.case.model import Signature
from lab.errors import InputError, NoAnswer
from lab.outcome.signature import signature_of
from lab.outcome.verdict import judge
from lab.reduce.graph import Graph
from lab.runtime.gpu import Gpu
from lab.trial import Prepared
from lab.trial.harness import Harness, Run

MODEL_FILE = "model.onnx"
INPUTS_FILE = "inputs.npz"
# Taking a statement away can make a loop endless. A smaller case is not many times slower.
_SLOWER = 5
_AT_LEAST_SECONDS = 30


class Oracle:
    signature: Signature

    def __init__(self, prepared: Prepared, card: Gpu | None, stack: ExitStack) -> None:
        self.runs = 0
        self._prepared, self._card, self._stack = prepared, card, stack
        self._harness: Harness | None = None
        self._seconds: float | None = None
        self._preload: Sequence[str] = ()

    def confirm(self) -> dict[str, str]:
        """Run the case as it is, settle the signature, and give the installed packages."""
        setup = self._prepared.setup
        for _ in range(setup.trial.repeat):
            run = self._run_script({}, setup.signature)
            outcome = self._prepared.outcome(run)
            if outcome.kind == "exit" and (outcome.message or "").startswith("onnxruntime rejects"):
                raise InputError(f"{outcome.message}", "Check the model with onnx.checker.")
            signature = setup.signature or signature_of(outcome)
            judgement = judge(outcome, run.output, signature)
            if signature and judgement.verdict == "reproduced" and not outcome.in_tvm_import:
                self.signature = signature.model_copy(update={"guess": False})
                if outcome.kind != "timeout":
                    slower = max(_AT_LEAST_SECONDS, _SLOWER * run.seconds)
                    self._seconds = min(slower, self._prepared.setup.limits.seconds or slower)
                return dict(run.facts.get("packages", {}))
        raise NoAnswer(
            f"There is nothing to reduce: on TVM {setup.tvm.ref}, {setup.trial.case.name} "
            + ("passes." if outcome.kind == "ok" else f"ends in another failure, {outcome}"),
            "Choose a TVM on which it fails with --tvm, or name the failure with --match.",
        )

    def preload(self, modules: Sequence[str]) -> bool:
        """Import these once for all later runs, unless the case then ends in another way.

        Importing TVM takes most of a run. A process that has loaded CUDA cannot fork, though.
        """
        if not modules or self._card:
            return False
        self._preload = modules
        if not self.still_fails({}):
            self.restart()
        return bool(self._preload)

    def restart(self) -> None:
        """Go on in a new container, in which nothing is preloaded."""
        self._preload = ()
        self._close()

    def _close(self) -> None:
        self._stack.close()
        self._harness = None

    def still_fails(self, files: dict[str, bytes]) -> bool:
        for _ in range(self._prepared.setup.trial.repeat):
            run = self._run_script(files, self.signature)
            outcome = self._prepared.outcome(run, files)
            if judge(outcome, run.output, self.signature).verdict == "reproduced":
                return True
        return False

    def edited(self, model: bytes, inputs: bytes | None, edit: dict[str, Any]) -> Graph | None:
        """The model after an edit, or None if it is then not valid."""
        images = state.bundled("images")
        files = {name: (images / name).read_bytes() for name in ("onnx_case.py", "onnx_edit.py")}
        files |= {MODEL_FILE: model} | ({INPUTS_FILE: inputs} if inputs else {})
        wanted = (MODEL_FILE, INPUTS_FILE, "shape.json")
        run = self._run("onnx_edit.py", files, arguments=[json.dumps(edit)], collect=wanted)
        if run.ending.code != 0:
            return None
        shape = json.loads(run.files["shape.json"])
        return Graph(run.files[MODEL_FILE], run.files[INPUTS_FILE], **shape)

    def _run_script(self, files: Mapping[str, bytes], signature: Signature | None) -> Run:
        self.runs += 1
        watch = [signature.output] if signature and signature.output else []
        return self._run(self._prepared.setup.variant.script, files, watch, seconds=self._seconds)

    def _run(
        self, script: str, files: Mapping[str, bytes], watch: Sequence[str] = (), **options: Any
    ) -> Run:
        if self._harness is None:
            self._harness = self._stack.enter_context(self._prepared.harness(self._card, warm=True))
        run = self._harness.run(script, files=files, watch=watch, preload=self._preload, **options)
        if run.ending.limit in ("memory", "time"):
            self._close()  # The harness may have gone with the script.
        return run


@contextmanager
def open_oracle(prepared: Prepared) -> Iterator[Oracle]:
    with prepared.card() as card, ExitStack() as stack:
        yield Oracle(prepared, card, stack)
