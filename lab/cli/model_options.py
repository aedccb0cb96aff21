"""From the options that say how an ONNX model is run to what the rest of lab takes."""

import math
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lab.case.lookup import load_target
from lab.case.onnx import ModelOptions, dimensions_of, is_model
from lab.errors import InputError, did_you_mean


def parsed(given: Mapping[str, Any]) -> ModelOptions:
    """`given` are the values of a group of options."""
    tolerances = {name: given.get(name) for name in ("rtol", "atol")}
    for name, value in tolerances.items():
        if value is not None and not 0 <= value < math.inf:
            raise InputError(f"--{name}: {value} is no tolerance.", "Give 0 or more, as in 1e-3.")
    return ModelOptions(_inputs(given.get("inputs")), _dims(given.get("dims") or ()), **tolerances)


def check_targets(given: Mapping[str, Any], paths: Sequence[Path]) -> None:
    """Refuse an option that none of the targets has a use for: it is a slip of the user's."""
    options = parsed(given)
    if options == ModelOptions():
        return
    known: set[str] = set()
    loaded = models = 0
    for path in paths:
        with suppress(InputError):  # The batch reports it.
            case = load_target(path)
            loaded += 1
            if is_model(case):
                models += 1
                known |= dimensions_of(case)
        if models and options.dims.keys() <= known:
            return
    if loaded and not models:
        raise InputError(
            "--inputs, --dim, --rtol and --atol are for ONNX models, and no target is one.",
            "Leave them out.",
        )
    if models:
        name = min(options.dims.keys() - known)
        names = f"The names are: {', '.join(sorted(known))}." if known else "Leave it out."
        raise InputError(
            f"--dim: no model has a dimension named {name}.", did_you_mean(name, known) + names
        )


def _inputs(path: Path | None) -> Path | None:
    if path is None:
        return None
    path = path.expanduser().absolute()
    if not zipfile.is_zipfile(path):
        fault = "is not an .npz file" if path.exists() else "does not exist"
        raise InputError(
            f"--inputs: {path} {fault}.", 'Write one with numpy.savez("inputs.npz", NAME=array).'
        )
    return path


def _dims(texts: Sequence[str]) -> dict[str, int]:
    dims: dict[str, int] = {}
    for text in texts:
        found = re.fullmatch(r"\s*([^=]*[^=\s])\s*=\s*([0-9]{1,18})\s*", text)
        if not found:
            raise InputError(
                f"--dim: {text!r} is not NAME=N.", "Give one at a time, as in --dim batch=1."
            )
        if dims.setdefault(found[1], int(found[2])) != int(found[2]):
            raise InputError(f"--dim: {found[1]} is given two sizes.", "Leave one out.")
    return dims
