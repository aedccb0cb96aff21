"""An ONNX model as a case. Its script is images/onnx_case.py, and all else is files beside that."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from lab import progress, state
from lab.case.model import Case, CaseFile, Pins
from lab.case.onnx_file import read_outline
from lab.errors import InputError

MODEL_FILE = "model.onnx"
INPUTS_FILE = "inputs.npz"
OPTIONS_FILE = "options.json"
_SCRIPT_OPENING = b'"""Compile model.onnx with TVM, run it'


def case_of_model(path: Path) -> Case:
    path = path.absolute()
    name = name_of(path)
    spec = CaseFile(title=name, pins=Pins(packages=("onnx", "onnxruntime")))
    files: dict[str, Path | bytes] = {
        spec.script: state.bundled("images") / "onnx_case.py",
        MODEL_FILE: path,
    }
    for location in sorted(read_outline(path).weight_files):
        if location in (*files, INPUTS_FILE, OPTIONS_FILE):
            raise InputError(
                f"{path} keeps weights in {location}, a name that lab needs for itself.",
                "Save the model with another `location`.",
            )
        files[location] = _companion(path, location)
    for folder in _test_data_sets(path):
        stored = (f"{folder.name}/{file.name}" for file in sorted(folder.glob("*.pb")))
        files |= {name: _companion(path, name) for name in stored}
    return Case(name, path, spec, files)


def name_of(path: Path) -> str:
    """In ONNX's test layout every model has one name, and its folder's tells them apart."""
    path = Path(os.path.abspath(path))
    return path.parent.name if path.name == MODEL_FILE and _test_data_sets(path) else path.name


def _test_data_sets(model: Path) -> list[Path]:
    """Those beside the model, unless they may be another model's."""
    folder = model.parent
    if not (folder / "test_data_set_0").is_dir():
        return []
    if model.name != MODEL_FILE and len(list(folder.glob("*.onnx"))) > 1:
        return []
    return sorted(folder.glob("test_data_set_*"))


def _companion(model: Path, name: str) -> Path:
    """A model may be a stranger's, and must not name any file of the user's."""
    path, parts = model.parent / name, PurePosixPath(name).parts
    # Hugging Face's cache links a model and its weights alike into one folder of blobs.
    homes = (model.parent.resolve(), model.resolve().parent)
    is_plain = parts and parts[0] != "/" and ".." not in parts and name.isprintable()
    if not is_plain or not any(path.resolve().is_relative_to(home) for home in homes):
        raise InputError(
            f"{model} needs {name!r}, which is outside its folder.",
            "A run sees only the model's folder: keep its files there.",
        )
    if not path.is_file():
        raise InputError(f"{model} needs the file {name}, which is missing.", f"Put it at {path}.")
    return path


def is_model(case: Case) -> bool:
    """Also true of a folder that holds a copy of the script, as `lab reduce` writes one."""
    script = case.spec.script
    return {MODEL_FILE, script} <= case.files.keys() and case.read(script).startswith(
        _SCRIPT_OPENING
    )


def dimensions_of(case: Case) -> set[str]:
    model = case.files[MODEL_FILE]
    return read_outline(model).dimensions if isinstance(model, Path) else set()


@dataclass(frozen=True)
class ModelOptions:
    inputs: Path | None = None
    dims: Mapping[str, int] = field(default_factory=dict)
    rtol: float | None = None
    atol: float | None = None

    def apply(self, case: Case) -> Case:
        """The case with these as files, so that they go wherever it does. A script has no use."""
        if self == ModelOptions() or not is_model(case):
            return case
        if OPTIONS_FILE.encode() not in case.read(case.spec.script):
            raise InputError(
                f"{case.name} has the script of an earlier lab, which takes no model options.",
                f"Give them with the model itself: {case.path / MODEL_FILE}",
            )
        options = _options_of(case)
        known = dimensions_of(case) if self.dims else set()
        for name in sorted(self.dims.keys() - known):
            progress.notice(f"{case.name} has no dimension named {name}, so --dim leaves it alone.")
        if dims := {name: size for name, size in self.dims.items() if name in known}:
            options["dims"] = options.get("dims", {}) | dims
        given = {name: x for name in ("rtol", "atol") if (x := getattr(self, name)) is not None}
        flags = [word for name, size in dims.items() for word in ("--dim", f"{name}={size}")]
        flags += (word for name, value in given.items() for word in (f"--{name}", str(value)))
        files = dict(case.files)
        if options := options | given:
            files[OPTIONS_FILE] = json.dumps(options, sort_keys=True).encode()
        if self.inputs:
            files[INPUTS_FILE] = self.inputs
            flags += ["--inputs", os.path.relpath(self.inputs)]
        return replace(case, files=files, flags=(*case.flags, *flags))


def _options_of(case: Case) -> dict[str, Any]:
    try:
        return dict(json.loads(case.read(OPTIONS_FILE))) if OPTIONS_FILE in case.files else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{case.path / OPTIONS_FILE}: {error}.", "Mend or remove it.") from None
