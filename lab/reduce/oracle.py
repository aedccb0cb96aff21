"""Decide whether a case still shows the same bug after some of its files are replaced."""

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
from lab.outcome.onnx import check_model_ending
from lab.outcome.verdict import judge, reproducing_tests
from lab.python_source import decode_script
from lab.reduce import controls, values
from lab.reduce.graph import Graph
from lab.trial import Prepared
from lab.trial.attempt import Attempt
from lab.trial.harness import Invocation
from lab.trial.publish import hide_in_signature, public_signature
from lab.trial.reruns import WarmContainer

# Removing a statement can make a loop endless. A smaller case should not be many times slower, so
# each run's time limit is this multiple of the original's time.
_MAX_SLOWDOWN = 5
_MIN_TIME_LIMIT = 30


@dataclass(frozen=True)
class Control:
    """Another TVM or variant on which the original case passes, as the reduced case must."""

    container: WarmContainer
    seconds: float | None
    variant: str | None = None  # its name, if it is a variant

    def __str__(self) -> str:
        tvm = self.container.prepared.setup.ref[:12]
        return f"under the variant {self.variant}" if self.variant else f"on TVM {tvm}"


class Oracle:
    """Runs smaller versions of a case, and decides whether each still shows the original bug.

    Call `confirm` and then `guard_against_drift` before any other method.
    """

    signature: Signature

    def __init__(self, container: WarmContainer, stack: ExitStack) -> None:
        self.controls: list[Control] = []
        self._container, self._setup, self._stack = container, container.prepared.setup, stack
        self._seconds: float | None = None
        self._preload: Sequence[str] = ()
        # Without a control, the numbers in the failure, or the statements that feed the failing
        # check, must stay as they are in the original. None means that they are not compared.
        self._values: list[str] | None = None
        self._statements: list[str] | None = None

    @property
    def runs(self) -> int:
        return self._container.attempts + sum(
            control.container.attempts for control in self.controls
        )

    def confirm(self) -> dict[str, str]:
        """Run the unchanged case, set `signature`, and return the installed package versions.

        Raise NoAnswer if the case shows no failure that can be reduced.
        """
        setup, secrets = self._setup, secrets_of(self._setup.case)
        for _ in range(setup.trial.repeat):
            run = self._original = self._container.attempt(
                Invocation((), signature=setup.signature)
            )
            outcome = run.outcome
            check_model_ending(setup.case, outcome, run.output)
            matched = run.match.signature if run.match else None
            signature = setup.signature or matched or public_signature(outcome, secrets)
            judgement = judge(outcome, run.output, signature, run.tests)
            if signature and judgement.verdict == "reproduced" and not outcome.in_tvm_import:
                self.signature = hide_in_signature(signature.replace(guess=False), secrets)
                self._seconds = None if outcome.kind == "timeout" else self._time_limit_from(run)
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

    def _time_limit_from(self, run: Attempt) -> float:
        """Return the time limit for smaller cases, based on how long the original `run` took."""
        slower = max(_MIN_TIME_LIMIT, _MAX_SLOWDOWN * run.execution.seconds)
        return min(slower, self._setup.limits.seconds or slower)

    def guard_against_drift(self) -> str:
        """Choose extra checks that stop the reduction from drifting to a different bug.

        A smaller case must satisfy them as well as the signature. Return a sentence that describes
        the checks to the user.
        """
        prepared = self._container.prepared
        self._add_control(controls.other_tvms(prepared), is_variant=False)
        self._add_control(controls.control_variants(prepared), is_variant=True)
        if self.controls:
            return f"It must still pass {' and '.join(map(str, self.controls))}."
        if is_model(self._setup.case):
            return "The case passes on no available TVM, so the operator at fault must be kept."
        first, source = self._values_of(self._original), self._source({})
        second = self._container.reproduction(self._invocation({})) if first else None
        if second and self._values_of(second) == first:
            self._values = first
        shows_computed_values = self._values and values.are_computed(self._values, source)
        if values.is_comparison(self._original.outcome) and not shows_computed_values:
            self._statements = self._feeding_statements(source)
            return "The case passes on no available TVM, so the failing check's inputs are kept."
        return "The case passes on no available TVM, so the values in its failure must not change."

    def _add_control(self, candidates: Iterable[Prepared], is_variant: bool) -> None:
        """Add the first of `candidates` on which the original case passes to `controls`."""
        for prepared in candidates:
            container = WarmContainer(
                prepared, self._container.card, self._stack.enter_context(ExitStack())
            )
            name = prepared.setup.variant.name if is_variant else None
            with progress.step(f"Running it {Control(container, None, name)}"):
                run = container.attempt(
                    Invocation((), signature=self.signature, seconds=self._seconds)
                )
            if self._is_pass(run):
                self.controls.append(Control(container, self._time_limit_from(run), name))
                return
            container.close()

    def _is_pass(self, run: Attempt) -> bool:
        first = self._original
        showing = reproducing_tests(first.outcome, first.output, self.signature, first.tests)
        judgement = judge(run.outcome, run.output, self.signature, run.tests, showing)
        return judgement.verdict == "passed"

    def preload(self, modules: Sequence[str]) -> bool:
        """Import `modules` once for all later runs, and return whether they stay preloaded.

        Importing TVM takes most of a run's time. Preloading is undone if the case then stops
        showing the bug. It is never used on a GPU, since a process that has loaded CUDA cannot
        fork.
        """
        if not modules or self._container.card:
            return False
        self._preload = modules
        if not self.shows_the_bug({}):
            self.restart()
        return bool(self._preload)

    def restart(self) -> None:
        """Close the containers, so that later runs start new ones with nothing preloaded."""
        self._preload = ()
        for container in (self._container, *(control.container for control in self.controls)):
            container.close()

    def shows_the_bug(self, files: Mapping[str, bytes]) -> bool:
        """Return whether the case, with `files` replaced, still shows the original bug.

        It must fail in the same way as the original, and still pass on every control.
        """
        statements = self._statements
        if statements is not None and self._feeding_statements(self._source(files)) != statements:
            return False
        run = self._container.reproduction(self._invocation(files))
        if run is None or self._values not in (None, self._values_of(run)):
            return False
        return all(
            control.container.attempt(self._invocation(files, control)).judgement.verdict
            == "passed"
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

    def edited(self, files: Mapping[str, bytes], edit: dict[str, Any]) -> Graph | None:
        """Apply `edit` to the model and return the new graph, or None if the result is invalid.

        `files` replace the case's own files before the edit.
        """
        made = {"edited.onnx": edit["model"], "edited.npz": INPUTS_FILE}
        run = self._container.run_model_tool(
            "edit", json.dumps(edit), files, [*made, "shape.json"], self._preload
        )
        if run.ending.code != 0:
            return None
        changed = {name: run.files[x] for x, name in made.items() if x in run.files}
        return Graph(changed, **json.loads(run.files["shape.json"]))
