"""Turns an ONNX model into a case.

The case's script is always images/onnx_case.py. The model, its inputs and its options are passed as
files next to that script.
"""

import hashlib
import json
import math
import os
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, Final, Literal, get_args

from lab import progress, state
from lab.case.model import Case, CaseFile, Pins, Signature
from lab.case.onnx_file import read_outline
from lab.errors import InputError, require_choice

MODEL_FILE: Final = "model.onnx"
Frontend = Literal["relax", "relay"]
INPUTS_FILE = "inputs.npz"
OPTIONS_FILE = "options.json"
RUNNER = "lab_onnx"  # the package that lab's script for models imports
# A model's folder written by an earlier release of lab has no `model` key. It is recognised by its
# copy of that release's script, which has one of these hashes.
_LEGACY_SCRIPT_HASHES = (
    "99fdd4ba66f80674d0cd441b01e22b207b76719a29b4e62ede0c2794ade1c909",
    "fddd4b53d46a2063447cdb1df49bd892eeb1539b78e0d18255cdf80d1b6c6867",
)


def case_of_model(path: Path) -> Case:
    """Return a case that tests the ONNX model at `path`, with its weights and test data."""
    path = path.absolute()
    name = target_name(path)
    spec = CaseFile(title=name, model=MODEL_FILE, pins=Pins(packages=("onnx", "onnxruntime")))
    files: dict[str, Path | bytes] = {**runner_files(spec.script), MODEL_FILE: path}
    for location in sorted(read_outline(path).weight_files):
        if location in (*files, INPUTS_FILE, OPTIONS_FILE):
            raise InputError(
                f"{path} keeps weights in {location}, a name that lab needs for itself.",
                "Save the model with another `location`.",
            )
        files[location] = _companion_file(path, location)
    for folder in _test_data_sets(path):
        stored = (f"{folder.name}/{file.name}" for file in sorted(folder.glob("*.pb")))
        files |= {name: _companion_file(path, name) for name in stored}
    return Case(name, path, spec, files)


def target_name(path: Path) -> str:
    """Return the display name of a target, which is normally its file name.

    In ONNX's test layout every model is called `model.onnx`, so the folder's name is used instead.
    """
    path = Path(os.path.abspath(path))
    return path.parent.name if path.name == MODEL_FILE and _test_data_sets(path) else path.name


def _test_data_sets(model: Path) -> list[Path]:
    """Return the `test_data_set_*` folders next to a model, unless they may be another model's."""
    folder = model.parent
    if not (folder / "test_data_set_0").is_dir():
        return []
    if model.name != MODEL_FILE and len(list(folder.glob("*.onnx"))) > 1:
        return []
    return sorted(folder.glob("test_data_set_*"))


def _companion_file(model: Path, name: str) -> Path:
    """Return the path of a weights or test data file that belongs to a model.

    The file must exist inside the model's folder, so that an untrusted model cannot read the user's
    other files.
    """
    path, parts = model.parent / name, PurePosixPath(name).parts
    # In Hugging Face's cache, a model and its weights are both symlinks into one folder of blobs.
    allowed_folders = (model.parent.resolve(), model.resolve().parent)
    is_plain = parts and parts[0] != "/" and ".." not in parts and name.isprintable()
    if not is_plain or not any(path.resolve().is_relative_to(home) for home in allowed_folders):
        raise InputError(
            f"{model} needs {name!r}, which is outside its folder.",
            "A run sees only the model's folder: keep its files there.",
        )
    if not path.is_file():
        raise InputError(f"{model} needs the file {name}, which is missing.", f"Put it at {path}.")
    return path


def model_script() -> Path:
    return state.bundled("images") / "onnx_case.py"


@cache
def runner_package() -> Mapping[str, bytes]:
    """Return the files of the package that runs and edits models, by their names in a case."""
    paths = sorted((state.bundled("images") / RUNNER).glob("*.py"))
    return {f"{RUNNER}/{path.name}": path.read_bytes() for path in paths}


def runner_files(script: str) -> dict[str, Path | bytes]:
    """Return the files that lab adds to a model to make it a case."""
    return {script: model_script(), **runner_package()}


def upgraded_signature(signature: Signature | None) -> Signature | None:
    """Return a signature that an earlier release took from a model, in today's words.

    It may quote that release's own script, and it has the message that any wrong result had.
    """
    if signature is None:
        return None
    message = signature.message
    if found := re.search(r"An output differs from .* in its (values|shape|type)", message or ""):
        message = "^Wrong values from " if found[1] == "values" else f"^A wrong {found[1]} from "
    elif "give different numbers of outputs" in (message or ""):
        message = "^A wrong number of outputs"
    return signature.replace(message=message, statement=None, callers=())


def is_model(case: Case) -> bool:
    """Return whether the case is an ONNX model that lab's own script runs."""
    return case.spec.model is not None


def is_legacy_model_script(script: Path) -> bool:
    """Return whether `script` is an unedited copy of an earlier lab release's script for models."""
    content = script.read_bytes().replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest() in _LEGACY_SCRIPT_HASHES


def named_dimensions(case: Case) -> set[str]:
    """Return the names of the symbolic dimensions in the inputs of the case's model."""
    model = case.files[MODEL_FILE]
    return read_outline(model).dimensions if isinstance(model, Path) else set()


@dataclass(frozen=True)
class ModelOptions:
    """Options for running an ONNX model: `--inputs`, `--dim`, `--rtol`, `--atol`, `--frontend`."""

    inputs: Path | None = None
    dims: Mapping[str, int] = field(default_factory=dict)
    rtol: float | None = None
    atol: float | None = None
    frontend: Frontend | None = None  # None means Relay if the TVM has it, otherwise Relax.

    def __post_init__(self) -> None:
        require_choice("frontend", self.frontend, (None, *get_args(Frontend)))
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if value is not None and not 0 <= value < math.inf:
                raise InputError(
                    f"--{name}: {value} is not a valid tolerance.", "Give 0 or more, as in 1e-3."
                )
        if self.inputs and not zipfile.is_zipfile(self.inputs):
            fault = "is not an .npz file" if self.inputs.exists() else "does not exist"
            raise InputError(
                f"--inputs: {self.inputs} {fault}.",
                'Write one with numpy.savez("inputs.npz", NAME=array).',
            )

    def apply(self, case: Case) -> Case:
        """Return a copy of `case` with these options stored among its files.

        A case that is not a model is returned unchanged.
        """
        if self == ModelOptions() or not is_model(case):
            return case
        options = _options_of(case)
        known = named_dimensions(case) if self.dims else set()
        for name in sorted(self.dims.keys() - known):
            progress.notice(f"{case.name} has no dimension named {name}, so that --dim is ignored.")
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
    """Return a model's case set to use `frontend`, unless it already specifies a front end."""
    return case if "frontend" in _options_of(case) else ModelOptions(frontend=frontend).apply(case)


def _options_of(case: Case) -> dict[str, Any]:
    try:
        return dict(json.loads(case.read(OPTIONS_FILE))) if OPTIONS_FILE in case.files else {}
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{case.path / OPTIONS_FILE}: {error}.", "Fix or remove the file."
        ) from None
