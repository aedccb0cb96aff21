"""Tells whether a case still fails with some of its files replaced."""

import json
from collections.abc import Sequence
from typing import Any

from lab.case.model import Signature
from lab.case.onnx import INPUTS_FILE
from lab.errors import NoAnswer
from lab.outcome.signature import signature_of
from lab.outcome.triage import check_model_ending
from lab.outcome.verdict import judge
from lab.reduce.graph import Graph
from lab.trial.reruns import WarmContainer, onnx_tool

# Taking a statement away can make a loop endless. A smaller case is not many times slower.
_SLOWER = 5
_AT_LEAST_SECONDS = 30


class Oracle:
    signature: Signature

    def __init__(self, box: WarmContainer) -> None:
        self._box, self._setup = box, box.prepared.setup
        self._seconds: float | None = None
        self._preload: Sequence[str] = ()

    @property
    def runs(self) -> int:
        return self._box.runs[self._setup.variant.script]

    def confirm(self) -> dict[str, str]:
        """Run the case as it is, settle the signature, and give the installed packages."""
        setup = self._setup
        watch = [setup.signature.output] if setup.signature and setup.signature.output else []
        for _ in range(setup.trial.repeat):
            run = self._box.run(setup.variant.script, {}, watch=watch)
            outcome = self._box.prepared.outcome(run)
            check_model_ending(setup.trial.case, outcome, run.output)
            signature = setup.signature or signature_of(outcome)
            judgement = judge(outcome, run.output, signature)
            if signature and judgement.verdict == "reproduced" and not outcome.in_tvm_import:
                # A part of a model has no test data, and is compared with onnxruntime.
                either = "(?:the test data|onnxruntime)'s"
                message = signature.message and signature.message.replace("the test data's", either)
                self.signature = signature.replace(guess=False, message=message)
                if outcome.kind != "timeout":
                    slower = max(_AT_LEAST_SECONDS, _SLOWER * run.seconds)
                    self._seconds = min(slower, setup.limits.seconds or slower)
                return dict(run.facts.get("packages", {}))
        ending = "passes." if outcome.kind == "ok" else f"ends in another failure, {outcome}"
        if outcome.skipped or outcome.missing_file or outcome.network:
            ending = f"does not get as far as a failure. {judgement.reason}"
        raise NoAnswer(
            f"There is nothing to reduce: on TVM {setup.tvm.ref}, {setup.trial.case.name} {ending}",
            "Choose a TVM on which it fails with --tvm, or name the failure with --match.",
        )

    def preload(self, modules: Sequence[str]) -> bool:
        """Import these once for all later runs, unless the case then ends in another way.

        Importing TVM takes most of a run. A process that has loaded CUDA cannot fork, though.
        """
        if not modules or self._box.card:
            return False
        self._preload = modules
        if not self.still_fails({}):
            self.restart()
        return bool(self._preload)

    def restart(self) -> None:
        """Go on in a new container, in which nothing is preloaded."""
        self._preload = ()
        self._box.close()

    def still_fails(self, files: dict[str, bytes]) -> bool:
        script = self._setup.variant.script
        options = {"seconds": self._seconds, "preload": self._preload}
        return self._box.failure(script, files, self.signature, **options) is not None

    def edited(self, files: dict[str, bytes], edit: dict[str, Any]) -> Graph | None:
        """The model after an edit of the case with `files`, or None if it is then not valid."""
        made = {"edited.onnx": edit["model"], "edited.npz": INPUTS_FILE}
        options = {"arguments": [json.dumps(edit)], "collect": [*made, "shape.json"]}
        run = self._box.run(
            "onnx_edit.py", onnx_tool("onnx_edit.py") | files, preload=self._preload, **options
        )
        if run.ending.code != 0:
            return None
        changed = {name: run.files[x] for x, name in made.items() if x in run.files}
        return Graph(changed, **json.loads(run.files["shape.json"]))
