"""Tells whether a case still shows the same bug with some of its files replaced."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from lab import progress
from lab.case.model import Signature
from lab.case.onnx import INPUTS_FILE, is_model
from lab.case.private import secrets_of
from lab.errors import NoAnswer
from lab.outcome.excerpt import matched_lines
from lab.outcome.triage import check_model_ending
from lab.outcome.verdict import judge, showing_tests
from lab.python_source import decode_script
from lab.reduce import controls, values
from lab.reduce.graph import Graph
from lab.trial import Prepared
from lab.trial.attempt import Attempt
from lab.trial.blame import first_wrong_operator
from lab.trial.harness import Invocation
from lab.trial.publish import hide_in_signature, public_signature
from lab.trial.reruns import WarmContainer

# Taking a statement away can make a loop endless. A smaller case is not many times slower.
_SLOWER = 5
_AT_LEAST_SECONDS = 30


@dataclass(frozen=True)
class Control:
    """A TVM or a variant under which the original passes."""

    box: WarmContainer
    seconds: float | None
    variant: str | None = None  # its name, if it is a variant

    def __str__(self) -> str:
        tvm = self.box.prepared.setup.ref[:12]
        return f"under the variant {self.variant}" if self.variant else f"on TVM {tvm}"


class Oracle:
    """Call `confirm` and then `guard_against_drift` before anything else."""

    signature: Signature

    def __init__(self, box: WarmContainer, stack: ExitStack) -> None:
        self.controls: list[Control] = []
        self._box, self._setup, self._stack = box, box.prepared.setup, stack
        self._seconds: float | None = None
        self._preload: Sequence[str] = ()
        # With no control, one of these two must stay as it is in the original.
        self._values: list[str] | None = None
        self._statements: list[str] | None = None

    @property
    def runs(self) -> int:
        return self._box.attempts + sum(control.box.attempts for control in self.controls)

    def confirm(self) -> dict[str, str]:
        """Run the case as it is, settle the signature, and give the installed packages."""
        setup, secrets = self._setup, secrets_of(self._setup.case)
        for _ in range(setup.trial.repeat):
            run = self._original = self._box.attempt(Invocation((), signature=setup.signature))
            outcome = run.outcome
            check_model_ending(setup.case, outcome, run.output)
            signature = setup.signature or public_signature(outcome, secrets)
            judgement = judge(outcome, run.output, signature, run.tests)
            if signature and judgement.verdict == "reproduced" and not outcome.in_tvm_import:
                # A part of a model has no test data, and is compared with onnxruntime.
                either = "(?:the test data|onnxruntime)'s"
                message = signature.message and signature.message.replace("the test data's", either)
                signature = signature.replace(guess=False, message=message)
                self.signature = hide_in_signature(signature, secrets)
                self._seconds = None if outcome.kind == "timeout" else self._limit_after(run)
                return dict(run.execution.facts.get("packages", {}))
        ending = "passes." if outcome.kind == "ok" else f"ends in another failure, {outcome}"
        if outcome.skipped or outcome.missing_file or outcome.network:
            ending = f"does not get as far as a failure. {judgement.reason}"
        raise NoAnswer(
            secrets.hide(
                f"There is nothing to reduce: on TVM {setup.ref}, {setup.case.name} {ending}"
            ),
            "Choose a TVM on which it fails with --tvm, or name the failure with --match.",
        )

    def _limit_after(self, run: Attempt) -> float:
        slower = max(_AT_LEAST_SECONDS, _SLOWER * run.execution.seconds)
        return min(slower, self._setup.limits.seconds or slower)

    def guard_against_drift(self) -> str:
        """Find what a smaller case must keep besides its signature. Returns that in words."""
        prepared = self._box.prepared
        self._add_control(controls.other_tvms(prepared), is_variant=False)
        self._add_control(controls.control_variants(prepared), is_variant=True)
        if self.controls:
            return f"It must still pass {' and '.join(map(str, self.controls))}."
        if is_model(self._setup.case):
            return "It passes on no TVM at hand, so the operator at fault must stay."
        first, source = self._values_of(self._original), self._source({})
        second = self._box.reproduction(self._invocation({})) if first else None
        if second and self._values_of(second) == first:
            self._values = first
        is_shown = self._values and values.are_computed(self._values, source)
        if values.is_comparison(self._original.outcome) and not is_shown:
            self._statements = self._feeding_statements(source)
            return "It passes on no TVM at hand, so all that the failing check reads must stay."
        return "It passes on no TVM at hand, so the values in its failure must stay."

    def _add_control(self, candidates: Iterable[Prepared], is_variant: bool) -> None:
        """Take the first of the candidates under which the original passes."""
        for prepared in candidates:
            box = WarmContainer(prepared, self._box.card, self._stack.enter_context(ExitStack()))
            name = prepared.setup.variant.name if is_variant else None
            with progress.step(f"Running it {Control(box, None, name)}"):
                run = box.attempt(Invocation((), signature=self.signature, seconds=self._seconds))
            if self._is_pass(run):
                self.controls.append(Control(box, self._limit_after(run), name))
                return
            box.close()

    def _is_pass(self, run: Attempt) -> bool:
        first = self._original
        showing = showing_tests(first.outcome, first.output, self.signature, first.tests)
        judgement = judge(run.outcome, run.output, self.signature, run.tests, showing)
        return judgement.verdict == "passed"

    def preload(self, modules: Sequence[str]) -> bool:
        """Import these once for all later runs, unless the case then ends in another way.

        Importing TVM takes most of a run. A process that has loaded CUDA cannot fork, though.
        """
        if not modules or self._box.card:
            return False
        self._preload = modules
        if not self.shows_the_bug({}):
            self.restart()
        return bool(self._preload)

    def restart(self) -> None:
        """Go on in new containers, in which nothing is preloaded."""
        self._preload = ()
        for box in (self._box, *(control.box for control in self.controls)):
            box.close()

    def shows_the_bug(self, files: Mapping[str, bytes]) -> bool:
        """Whether the case with `files` fails as the original does, and passes where that does."""
        statements = self._statements
        if statements is not None and self._feeding_statements(self._source(files)) != statements:
            return False
        run = self._box.reproduction(self._invocation(files))
        if run is None or self._values not in (None, self._values_of(run)):
            return False
        return all(
            control.box.attempt(self._invocation(files, control)).judgement.verdict == "passed"
            for control in self.controls
        )

    def _invocation(self, files: Mapping[str, bytes], control: Control | None = None) -> Invocation:
        seconds = control.seconds if control else self._seconds
        return Invocation(
            (),
            files,
            seconds,
            self.signature,
            preload=self._preload,
            skip_shutdown=bool(self._preload),
        )

    def _source(self, files: Mapping[str, bytes]) -> str:
        script = self._setup.variant.script
        return decode_script(files.get(script) or self._setup.case.read(script), script)

    def _values_of(self, run: Attempt) -> list[str]:
        return values.failing_values(run.outcome, run.output, self.signature)

    def _feeding_statements(self, source: str) -> list[str]:
        outcome = self._original.outcome
        failing = [*filter(None, [outcome.statement]), *outcome.callers]
        printed = [*matched_lines(self.signature, self._original.output)]
        printed += [outcome.message or ""] if outcome.kind == "exit" else []
        return values.feeding_statements(source, failing, printed)

    def operator_at_fault(self) -> str | None:
        """For a model with a wrong result and no control, the operator that has to stay."""
        if self.controls or not values.is_comparison(self._original.outcome):
            return None
        return first_wrong_operator(self._box)

    def edited(self, files: Mapping[str, bytes], edit: dict[str, Any]) -> Graph | None:
        """The model after an edit of the case with `files`, or None if it is then not valid."""
        made = {"edited.onnx": edit["model"], "edited.npz": INPUTS_FILE}
        run = self._box.run_model_tool(
            "onnx_edit.py", json.dumps(edit), files, [*made, "shape.json"], self._preload
        )
        if run.ending.code != 0:
            return None
        changed = {name: run.files[x] for x, name in made.items() if x in run.files}
        return Graph(changed, **json.loads(run.files["shape.json"]))
