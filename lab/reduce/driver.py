"""Shrink a case into a new folder, which always contains the smallest failing version so far."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomlkit

from lab import progress, state
from lab.case.load import CASE_FILE
from lab.case.model import CaseFile, Signature, package_name
from lab.case.onnx import MODEL_FILE, is_model, runner_files
from lab.case.onnx_file import read_outline
from lab.case.private import shareable
from lab.case.variants import variant_of
from lab.folders import (
    default_folder,
    encode_script,
    files_of_variant,
    new_folder,
    require_new,
    write_case,
)
from lab.outcome.describe import describe
from lab.python_source import decode_script
from lab.reduce.graph import Graph, reduce_graph
from lab.reduce.oracle import Oracle
from lab.reduce.script import opening_modules, reduce_imports, reduce_script
from lab.settings import Settings, load_settings
from lab.trial import Prepared, Trial, prepare_trial
from lab.trial.reruns import warm_container

# The modules that lab's script for models imports, in the order in which it imports them.
_ONNX_CASE_MODULES = ("numpy", "onnx", "onnxruntime", "tvm", "tvm.relax.frontend.onnx")


@dataclass
class SizeChange:
    """The size of a script or a model before and after reduction."""

    file: str
    unit: str  # "lines" or "nodes"
    before: int
    after: int


@dataclass
class Reduction:
    """The result of `reduce_case`: the new folder, the preserved failure and the size changes."""

    folder: Path
    signature: Signature
    changes: list[SizeChange] = field(default_factory=list)
    runs: int = 0
    seconds: float = 0


def reduce_case(
    trial: Trial, settings: Settings | None = None, folder: str | Path | None = None
) -> Reduction:
    """Shrink a failing case into a new folder, by default NAME-reduced."""
    settings, folder = (
        settings or load_settings(),
        Path(folder or default_folder(trial.case, "reduced")),
    )
    require_new(folder)
    prepared = prepare_trial(trial.self_contained(), settings)
    started = time.monotonic()
    with warm_container(prepared) as container, ExitStack() as stack:
        oracle = Oracle(container, stack)
        with progress.step(f"Running {trial.case.name} as it is"):
            packages = oracle.confirm()
        progress.notice(f"Keeping this failure: {describe(oracle.signature)}")
        progress.notice(oracle.guard_against_drift())
        _copy_case(prepared, oracle, folder)
        with progress.step(f"Reducing into {folder}") as step:
            shrinker = _Shrinker(prepared, oracle, folder, step)
            try:
                shrinker.shrink(can_edit_models={"onnx", "onnxruntime"} <= packages.keys())
            except KeyboardInterrupt:
                # The interrupt may have come between writing a model and writing its inputs.
                shrinker.save()
                progress.notice(f"The smallest case so far is in {folder}. Reduce that to go on.")
                raise
            finally:
                shrinker.drop_unused()
    changes, seconds = list(shrinker.changes.values()), round(time.monotonic() - started, 1)
    return Reduction(folder, oracle.signature, changes, oracle.runs, seconds)


class _Shrinker:
    """Shrinks a case's script and models, and saves each smaller version that still fails."""

    def __init__(
        self, prepared: Prepared, oracle: Oracle, folder: Path, step: progress.Activity
    ) -> None:
        self.changes: dict[str, SizeChange] = {}
        self._case, self._script = prepared.setup.trial.case, prepared.setup.variant.script
        self._oracle, self._folder, self._step = oracle, folder, step
        self._best: dict[str, bytes] = {}

    def shrink(self, can_edit_models: bool) -> None:
        """Shrink the case with its imports preloaded for speed, and then verify it without.

        If the result fails only with the preloading, start again without preloading.
        """
        is_onnx_runner = is_model(self._case) and self._script == self._case.spec.script
        text = decode_script(self._case.read(self._script), self._script)
        preloaded = self._oracle.preload(
            _ONNX_CASE_MODULES if is_onnx_runner else opening_modules(text)
        )
        smaller = self._shrink_all(text, is_onnx_runner, can_edit_models)
        if preloaded:
            self._oracle.restart()
            if not self._oracle.shows_the_bug(self._best):
                progress.notice("The result fails only with its imports preloaded. Starting again.")
                self._undo()
                smaller = self._shrink_all(text, is_onnx_runner, can_edit_models)
        if not is_onnx_runner:
            # Imports go last, since removing one can be tested only when nothing is preloaded.
            reduce_imports(smaller, self._try_script)

    def save(self) -> None:
        for name, content in self._best.items():
            state.write_atomic(self._folder / name, content)

    def drop_unused(self) -> None:
        """Delete the external weight files and the test data, if the model was edited.

        An edited model stores its weights inline, and the test data does not apply to it.
        """
        case, model = self._case, self._case.files.get(MODEL_FILE)
        if is_model(case) and isinstance(model, Path) and MODEL_FILE in self._best:
            for name in read_outline(model).weight_files & case.files.keys():
                (self._folder / name).unlink()
            for data in self._folder.glob("test_data_set_*"):
                state.remove_tree(data)

    def _undo(self) -> None:
        """Restore the case's original files in the output folder."""
        undone, self._best = self._best, {}
        for name in undone:
            if name in self._case.files:
                state.write_atomic(self._folder / name, self._case.read(name))
            else:
                (self._folder / name).unlink()

    def _shrink_all(self, text: str, is_onnx_runner: bool, can_edit_models: bool) -> str:
        """Shrink the script and each ONNX model that it names, and return the script's text."""
        if not is_onnx_runner:
            lines = len(text.splitlines())
            self.changes[self._script] = SizeChange(self._script, "lines", lines, lines)
            text = reduce_script(text, self._try_script)
        for name in self._case.files:
            if name.endswith(".onnx") and Path(name).name in text:
                if can_edit_models:
                    self._shrink_model(name, own_inputs=is_onnx_runner and name == MODEL_FILE)
                else:
                    progress.notice(f"To shrink {name} too, add --with onnx --with onnxruntime.")
        return text

    def _try_script(self, text: str) -> bool:
        return self._try(self._script, {self._script: encode_script(text)}, len(text.splitlines()))

    def _shrink_model(self, name: str, own_inputs: bool) -> None:
        mode: dict[str, Any] = {"model": name, "own_inputs": own_inputs}
        start = self._oracle.edited({}, mode)
        if start is None:
            progress.notice(f"onnxruntime cannot run {name} on random inputs, so it is not shrunk.")
            return
        self.changes[name] = SizeChange(name, "nodes", len(start.operators), len(start.operators))

        def try_edit(graph: Graph, edit: dict[str, list[int]]) -> Graph | None:
            new = self._oracle.edited(graph.files, mode | edit)
            if new is None:
                return None
            return new if self._try(name, new.files, len(new.operators)) else None

        reduce_graph(start, try_edit)

    def _try(self, name: str, files: dict[str, bytes], size: int) -> bool:
        """Return whether the case still shows the bug with `files`, and if so save them.

        `size` is the new number of lines or nodes of the file called `name`.
        """
        change = self.changes[name]
        if fails := self._oracle.shows_the_bug(self._best | files):
            self._best, change.after = self._best | files, size
            self.save()
        self._step.update(detail=f"({change.after} {change.unit}, {self._oracle.runs} runs)")
        return fails


def _copy_case(prepared: Prepared, oracle: Oracle, folder: Path) -> None:
    """Write the case into `folder` as it just ran, pinned to the same TVM.

    The copy has only the variant that ran and its control variant, and no private values.
    """
    setup, case = prepared.setup, shareable(prepared.setup.case)
    variant = variant_of(case, setup.variant.name)
    # Drop the pins that lab overrode for this TVM. The new case is pinned to this TVM, so they
    # would be enforced there and would conflict.
    replaced = {each.pin for each in (*prepared.spec.deviations, *prepared.spec.lock.deviations)}
    pins = setup.pins.model_dump(exclude=replaced)
    pins["packages"] = [
        package_name(spec) if package_name(spec) in replaced else spec for spec in pins["packages"]
    ]
    controls = {x.variant: case.spec.variants[x.variant] for x in oracle.controls if x.variant}
    stays_model = is_model(case) and variant.script == case.spec.script
    spec = CaseFile(
        title=case.spec.title,
        report=case.spec.report,
        description=f"Reduced from {case.name} by `lab reduce`.",
        script=variant.script,
        model=case.spec.model if stays_model else None,
        test=variant.test,
        arguments=variant.arguments,
        env=variant.env,
        needs_env=case.spec.needs_env,
        device=setup.device,
        pins=pins | {"tvm": setup.ref},
        limits=case.spec.limits,
        signature=oracle.signature,
        fix=case.spec.fix,
        deviations=variant.deviations,
        variants=controls,
    )
    files = files_of_variant(case, variant)
    files |= {x.script: case.files[x.script] for x in controls.values() if x.script}
    if stays_model:
        files = {name: x for name, x in files.items() if name not in runner_files(spec.script)}
    document = {"format": state.FORMAT, **spec.model_dump(exclude_defaults=True)}
    with new_folder(folder) as staging:
        write_case(staging, replace(case, files=files))
        state.write_atomic(staging / CASE_FILE, tomlkit.dumps(document))
