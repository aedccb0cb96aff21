"""Shrinks a case into a new folder, which at every moment holds the best result so far."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomlkit

from lab import progress, state
from lab.case.load import CASE_FILE
from lab.case.model import CaseFile, Signature, package_name
from lab.case.onnx import MODEL_FILE, is_model
from lab.case.onnx_file import read_outline
from lab.folders import encode_script, new_folder, own_files, require_new, write_case
from lab.outcome.signature import describe
from lab.python_source import decode_script
from lab.reduce.graph import Graph, reduce_graph
from lab.reduce.oracle import Oracle
from lab.reduce.script import opening_modules, reduce_imports, reduce_script
from lab.settings import Settings
from lab.trial import Prepared, Trial, prepare, set_up
from lab.trial.reruns import warm_container

_OF_THE_VARIANT = ("script", "test", "arguments", "env", "deviations")
# What images/onnx_case.py imports, in its order.
_ONNX_CASE_MODULES = ("numpy", "onnx", "onnxruntime", "tvm", "tvm.relax.frontend.onnx")


@dataclass
class SizeChange:
    file: str
    unit: str  # "lines" or "nodes"
    before: int
    after: int


Change = SizeChange  # as release 0.1 exports it


@dataclass
class Reduction:
    folder: Path
    signature: Signature
    changes: list[SizeChange] = field(default_factory=list)
    runs: int = 0
    seconds: float = 0


def reduce_case(trial: Trial, settings: Settings, folder: Path) -> Reduction:
    require_new(folder)
    prepared = prepare(set_up(trial, settings))
    started = time.monotonic()
    with warm_container(prepared) as box:
        oracle = Oracle(box)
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
            finally:
                shrinker.drop_unused()
    changes, seconds = list(shrinker.changes.values()), round(time.monotonic() - started, 1)
    return Reduction(folder, oracle.signature, changes, oracle.runs, seconds)


class _Shrinker:
    def __init__(
        self, prepared: Prepared, oracle: Oracle, folder: Path, step: progress.Step
    ) -> None:
        self.changes: dict[str, SizeChange] = {}
        self._case, self._script = prepared.setup.trial.case, prepared.setup.variant.script
        self._oracle, self._folder, self._step = oracle, folder, step
        self._best: dict[str, bytes] = {}

    def shrink(self, can_edit_models: bool) -> None:
        labs_own = is_model(self._case) and self._script == self._case.spec.script
        text = decode_script(self._case.read(self._script), self._script)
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

    def drop_unused(self) -> None:
        """An edited model has its weights inside it, and no test data."""
        case, model = self._case, self._case.files.get(MODEL_FILE)
        if is_model(case) and isinstance(model, Path) and MODEL_FILE in self._best:
            for name in read_outline(model).weight_files & case.files.keys():
                (self._folder / name).unlink()
            for data in self._folder.glob("test_data_set_*"):
                state.remove_tree(data)

    def _undo(self) -> None:
        undone, self._best = self._best, {}
        for name in undone:
            if name in self._case.files:
                state.write_atomic(self._folder / name, self._case.read(name))
            else:
                (self._folder / name).unlink()

    def _shrink_all(self, text: str, labs_own: bool, can_edit_models: bool) -> str:
        if not labs_own:
            lines = len(text.splitlines())
            self.changes[self._script] = SizeChange(self._script, "lines", lines, lines)
            text = reduce_script(text, self._try_script)
        for name in self._case.files:
            if name.endswith(".onnx") and Path(name).name in text:
                if can_edit_models:
                    self._shrink_model(name, own_inputs=labs_own and name == MODEL_FILE)
                else:
                    progress.notice(f"To shrink {name} too, add --with onnx --with onnxruntime.")
        return text

    def _try_script(self, text: str) -> bool:
        return self._try(self._script, {self._script: encode_script(text)}, len(text.splitlines()))

    def _shrink_model(self, name: str, own_inputs: bool) -> None:
        mode: dict[str, Any] = {"model": name, "own_inputs": own_inputs}
        start = self._oracle.edited({}, mode)
        if start is None:
            progress.notice(f"onnxruntime cannot run {name} on seeded inputs, so it stays whole.")
            return
        self.changes[name] = SizeChange(name, "nodes", len(start.operators), len(start.operators))

        def try_edit(graph: Graph, edit: dict[str, list[int]]) -> Graph | None:
            new = self._oracle.edited(graph.files, mode | edit)
            return new if new and self._try(name, new.files, len(new.operators)) else None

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
    yielded = {each.pin for each in (*prepared.spec.deviations, *prepared.spec.lock.deviations)}
    pins = setup.constraints.pins.model_dump(exclude=yielded)
    pins["packages"] = [
        package_name(spec) if package_name(spec) in yielded else spec for spec in pins["packages"]
    ]
    spec = CaseFile(
        **case.spec.model_dump(include={"title", "report", "limits", "fix"}),
        **{name: getattr(setup.variant, name) for name in _OF_THE_VARIANT},
        description=f"Reduced from {case.name} by `lab reduce`.",
        device=setup.constraints.device,
        pins=pins | {"tvm": setup.tvm.ref},
        signature=signature,
    )
    document = {"format": state.FORMAT, **spec.model_dump(exclude_defaults=True)}
    with new_folder(folder) as staging:
        write_case(staging, replace(case, files=own_files(case, setup.variant)))
        state.write_atomic(staging / CASE_FILE, tomlkit.dumps(document))
