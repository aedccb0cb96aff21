"""Shrinks a case into a new folder, which at every moment holds the best result so far."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from lab import progress, state
from lab.case.load import CASE_FILE
from lab.case.model import CaseFile, Signature, package_name
from lab.errors import InputError
from lab.folders import new_folder, own_files, require_new
from lab.outcome.signature import describe
from lab.reduce.graph import Graph, reduce_graph
from lab.reduce.oracle import INPUTS_FILE, MODEL_FILE, Oracle, open_oracle
from lab.reduce.script import opening_modules, reduce_imports, reduce_script
from lab.settings import Settings
from lab.text import decode
from lab.trial import Prepared, Trial, prepare, set_up

# What images/onnx_case.py imports, in its order.
_ONNX_CASE_MODULES = ("numpy", "onnx", "onnxruntime", "tvm", "tvm.relax.frontend.onnx")


@dataclass
class Change:
    file: str
    unit: str  # "lines" or "nodes"
    before: int
    after: int


@dataclass
class Reduction:
    folder: Path
    signature: Signature
    changes: list[Change] = field(default_factory=list)
    runs: int = 0
    seconds: float = 0


def reduce_case(trial: Trial, settings: Settings, folder: Path) -> Reduction:
    require_new(folder)
    prepared = prepare(set_up(trial, settings))
    started = time.monotonic()
    with open_oracle(prepared) as oracle:
        with progress.step(f"Running {trial.case.name} as it is"):
            packages = oracle.confirm()
        progress.notice(f"Keeping this failure: {describe(oracle.signature)}")
        _copy_case(prepared, oracle.signature, folder)
        with progress.step(f"Reducing into {folder}") as step:
            shrinker = _Shrinker(prepared, oracle, folder, step)
            try:
                shrinker.shrink(can_edit_models={"onnx", "onnxruntime"} <= packages.keys())
            except KeyboardInterrupt:
                shrinker.save()  # It may have come between the writes of a model and its inputs.
                progress.notice(f"The smallest case so far is in {folder}. Reduce that to go on.")
                raise
    seconds = round(time.monotonic() - started, 1)
    return Reduction(
        folder, oracle.signature, list(shrinker.changes.values()), oracle.runs, seconds
    )


class _Shrinker:
    def __init__(
        self, prepared: Prepared, oracle: Oracle, folder: Path, step: progress.Step
    ) -> None:
        self.changes: dict[str, Change] = {}
        self._case, self._script = prepared.setup.trial.case, prepared.setup.variant.script
        self._oracle, self._folder, self._step = oracle, folder, step
        self._best: dict[str, bytes] = {}

    def shrink(self, can_edit_models: bool) -> None:
        source = self._case.read(self._script)
        labs_own = source == (state.bundled("images") / "onnx_case.py").read_bytes()
        try:
            text = decode(source)
        except UnicodeDecodeError:
            raise InputError(f"{self._script} is not UTF-8.", "Save it as UTF-8.") from None
        preloaded = self._oracle.preload(_ONNX_CASE_MODULES if labs_own else opening_modules(text))
        smaller = self._shrink_all(text, labs_own, can_edit_models)
        if preloaded:
            self._oracle.restart()
            if not self._oracle.still_fails(self._best):
                progress.notice("The result fails only with its imports preloaded. Starting again.")
                self._undo()
                smaller = self._shrink_all(text, labs_own, can_edit_models)
        if not labs_own:
            # Last, since an import can be judged only where it was not made beforehand.
            reduce_imports(smaller, self._try_script)

    def save(self) -> None:
        for name, content in self._best.items():
            state.write_atomic(self._folder / name, content)

    def _undo(self) -> None:
        for name in self._best.keys() - self._case.files.keys():
            (self._folder / name).unlink()
        self._best = {x: self._case.read(x) for x in self._best if x in self._case.files}
        self.save()

    def _shrink_all(self, text: str, labs_own: bool, can_edit_models: bool) -> str:
        if not labs_own:
            lines = len(text.splitlines())
            self.changes[self._script] = Change(self._script, "lines", lines, lines)
            text = reduce_script(text, self._try_script)
        for name in self._case.files:
            if name.endswith(".onnx") and Path(name).name in text:
                if can_edit_models:
                    self._shrink_model(name, own_inputs=labs_own and name == MODEL_FILE)
                else:
                    progress.notice(f"To shrink {name} too, add --with onnx --with onnxruntime.")
        return text

    def _try_script(self, text: str) -> bool:
        return self._try(self._script, {self._script: text.encode()}, len(text.splitlines()))

    def _shrink_model(self, name: str, own_inputs: bool) -> None:
        mode: dict[str, Any] = {"own_inputs": own_inputs}
        start = self._oracle.edited(self._case.read(name), None, mode)
        if start is None:
            progress.notice(f"onnxruntime cannot run {name} on seeded inputs, so it stays whole.")
            return
        self.changes[name] = Change(name, "nodes", len(start.operators), len(start.operators))

        def try_edit(graph: Graph, edit: dict[str, list[int]]) -> Graph | None:
            new = self._oracle.edited(
                graph.model, graph.inputs if own_inputs else None, mode | edit
            )
            if new is None:
                return None
            files = {name: new.model} | ({INPUTS_FILE: new.inputs} if own_inputs else {})
            return new if self._try(name, files, len(new.operators)) else None

        reduce_graph(start, try_edit)

    def _try(self, name: str, files: dict[str, bytes], size: int) -> bool:
        change = self.changes[name]
        if fails := self._oracle.still_fails(self._best | files):
            self._best, change.after = self._best | files, size
            self.save()
        self._step.update(detail=f"({change.after} {change.unit}, {self._oracle.runs} runs)")
        return fails


def _copy_case(prepared: Prepared, signature: Signature, folder: Path) -> None:
    """The case as it just ran: one variant, pinned to that TVM, with the signature that held."""
    setup, case = prepared.setup, prepared.setup.trial.case
    # A pin that gave way to this TVM would be firm at the new case's own, and conflict.
    yielded = {each.pin for each in (*prepared.spec.deviations, *prepared.lock.deviations)}
    pins = setup.constraints.pins.model_dump()
    pins = {name: value for name, value in pins.items() if name not in yielded}
    pins["packages"] = [
        package_name(spec) if package_name(spec) in yielded else spec for spec in pins["packages"]
    ]
    spec = CaseFile(
        title=case.spec.title,
        report=case.spec.report,
        description=f"Reduced from {case.name} by `lab reduce`.",
        script=setup.variant.script,
        device=setup.constraints.device,
        pins=pins | {"tvm": setup.tvm.ref},
        limits=case.spec.limits,
        signature=signature,
        fix=case.spec.fix,
        deviations=setup.variant.deviations,
    )
    document = {"format": state.FORMAT, **spec.model_dump(exclude_defaults=True)}
    with new_folder(folder) as staging:
        for name in own_files(case, setup.variant):
            state.write_atomic(staging / name, case.read(name))
        state.write_atomic(staging / CASE_FILE, tomlkit.dumps(document))
