"""An ONNX model as a case. Its script is images/onnx_case.py, and all else is files beside that."""

import hashlib
import json
import math
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Final, Literal, get_args

from lab import progress, state
from lab.case.model import Case, CaseFile, Pins
from lab.case.onnx_file import read_outline
from lab.errors import InputError, require_choice

MODEL_FILE: Final = "model.onnx"
Frontend = Literal["relax", "relay"]
INPUTS_FILE = "inputs.npz"
OPTIONS_FILE = "options.json"
# Earlier releases marked a model's folder only by a copy of their script, which has one of these.
_EARLIER_SCRIPTS = (
    "99fdd4ba66f80674d0cd441b01e22b207b76719a29b4e62ede0c2794ade1c909",
    "fddd4b53d46a2063447cdb1df49bd892eeb1539b78e0d18255cdf80d1b6c6867",
)


def case_of_model(path: Path) -> Case:
    path = path.absolute()
    name = name_of(path)
    spec = CaseFile(title=name, model=MODEL_FILE, pins=Pins(packages=("onnx", "onnxruntime")))
    files: dict[str, Path | bytes] = {spec.script: model_script(), MODEL_FILE: path}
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


def model_script() -> Path:
    return state.bundled("images") / "onnx_case.py"


def is_model(case: Case) -> bool:
    """Whether the case is a model that lab's own script runs."""
    return case.spec.model is not None


def is_earlier_model_script(script: Path) -> bool:
    """Whether this is an unedited copy of the script with which an earlier release ran models."""
    content = script.read_bytes().replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest() in _EARLIER_SCRIPTS


def named_dimensions(case: Case) -> set[str]:
    model = case.files[MODEL_FILE]
    return read_outline(model).dimensions if isinstance(model, Path) else set()


@dataclass(frozen=True)
class ModelOptions:
    """`--inputs`, `--dim`, `--rtol`, `--atol` and `--frontend`."""

    inputs: Path | None = None
    dims: Mapping[str, int] = field(default_factory=dict)
    rtol: float | None = None
    atol: float | None = None
    frontend: Frontend | None = None  # None: Relay on a TVM that has it, and else Relax

    def __post_init__(self) -> None:
        require_choice("frontend", self.frontend, (None, *get_args(Frontend)))
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if value is not None and not 0 <= value < math.inf:
                raise InputError(
                    f"--{name}: {value} is no tolerance.", "Give 0 or more, as in 1e-3."
                )
        if self.inputs and not zipfile.is_zipfile(self.inputs):
            fault = "is not an .npz file" if self.inputs.exists() else "does not exist"
            raise InputError(
                f"--inputs: {self.inputs} {fault}.",
                'Write one with numpy.savez("inputs.npz", NAME=array).',
            )

    def apply(self, case: Case) -> Case:
        """The case with these options as files. One that is not a model is returned unchanged."""
        if self == ModelOptions() or not is_model(case):
            return case
        options = _options_of(case)
        known = named_dimensions(case) if self.dims else set()
        for name in sorted(self.dims.keys() - known):
            progress.notice(f"{case.name} has no dimension named {name}, so --dim leaves it alone.")
        if dims := {name: size for name, size in self.dims.items() if name in known}:
            options["dims"] = options.get("dims", {}) | dims
        named = {"rtol": self.rtol, "atol": self.atol, "frontend": self.frontend}
        given = {name: value for name, value in named.items() if value is not None}
        flags = [word for name, size in dims.items() for word in ("--dim", f"{name}={size}")]
        flags += (word for name, value in given.items() for word in (f"--{name}", str(value)))
        files = dict(case.files)
        if options := options | given:
            files[OPTIONS_FILE] = json.dumps(options, sort_keys=True).encode()
        if self.inputs:
            files[INPUTS_FILE] = self.inputs
            flags += ["--inputs", os.path.relpath(self.inputs)]
        return replace(case, files=files, flags=(*case.flags, *flags))


def with_default_frontend(case: Case, frontend: Frontend) -> Case:
    """A model with this front end, unless one has been chosen for it already."""
    return case if "frontend" in _options_of(case) else ModelOptions(frontend=frontend).apply(case)


def _options_of(case: Case) -> dict[str, Any]:
    try:
        return dict(json.loads(case.read(OPTIONS_FILE))) if OPTIONS_FILE in case.files else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{case.path / OPTIONS_FILE}: {error}.", "Mend or remove it.") from None
