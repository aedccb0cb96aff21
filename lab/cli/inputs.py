"""From the targets and the values of the shared options to what the rest of lab takes."""

import math
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from lab.case.extras import with_extras
from lab.case.load import explain
from lab.case.lookup import known_cases, load_target, locate
from lab.case.model import Case, Pins, Signature, Variant
from lab.case.onnx import ModelOptions, dimensions_of, is_model
from lab.case.tests import in_tvm_tests
from lab.errors import InputError, did_you_mean
from lab.settings import Settings, load_settings
from lab.trial import Trial
from lab.trial.keep import require_new
from lab.trial.record import target_of

_FLAGS = {"packages": "--with", "output": "--match"}
M = TypeVar("M", bound=BaseModel)


def targets_from(targets: list[str] | None, everything: bool, settings: Settings) -> list[Path]:
    if bool(targets) == everything:
        raise InputError(
            "Give either targets or --all." if everything else "No target was given.",
            "Name a case, a script or a folder. `lab list` shows the cases.",
        )
    if not targets:
        return list(known_cases(settings).values())
    return list(dict.fromkeys(path for target in targets for path in locate(target, settings)))


def is_one_target(targets: list[str], paths: list[Path]) -> bool:
    """A folder of targets gives a list even if it holds only one."""
    if len(targets) != 1 or len(paths) != 1:
        return False
    return Path(targets[0]) not in paths[0].parents


def trials_from(
    given: dict[str, Any], tests_at: str | None = None, keep_apart: bool = False, **more: Any
) -> Callable[..., Trial]:
    """`given` are the values of a group of options, and `more` the command's own fields.

    `tests_at` is the TVM that one of its own tests is taken from, if the user names none.
    `keep_apart` gives each case a folder of its own in `keep`.
    """
    tools = {name: given[name] for name in ("python", "llvm", "cuda")}
    match = given.get("match")
    env = _variables(given.get("env") or [])
    for_models = _model_options(given)
    if (keep := more.get("keep")) and load_settings(**given).scheduler:
        raise InputError("--keep cannot bring files back from a cluster.", "Leave out --scheduler.")
    require_new(keep)
    fields = {
        "variant": given["variant"],
        "pins": _checked(Pins, packages=given["packages"] or (), **tools),
        "device": given["device"],
        "signature": None if match is None else _checked(Signature, output=match),
        "require_gpu": given.get("require_gpu", False),
        **more,
    }
    if given["profile"]:
        from lab.environment.source.options import SourceOptions

        fields["source"] = SourceOptions(profile=given["profile"])

    def trial_of(case: Case, **own: Any) -> Trial:
        if not case.files or (given.get("test_from") and in_tvm_tests(case.path)):
            from lab.trial.tvm_tests import case_from_history

            ref = given.get("test_from") or tests_at or more.get("tvm") or "latest"
            case = case_from_history(case, load_settings(**given), ref)
        if keep and keep_apart:
            own["keep"] = keep / re.sub(r"[^\w.-]", "_", target_of(case)).lstrip("._")
        case = with_extras(case, given.get("files") or (), env, given.get("arguments") or ())
        return Trial(for_models.apply(case), **(fields | own))

    return trial_of


def shard_of(text: str | None) -> tuple[int, int]:
    """The part, counted from 0, and the number of parts."""
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", "1/1" if text is None else text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(
            f"--shard: {text!r} is no part.", "Give I/N with I from 1 to N, as in 2/4."
        )
    return int(found[1]) - 1, int(found[2])


def _variables(assignments: list[str]) -> dict[str, str]:
    if bare := next((text for text in assignments if "=" not in text), None):
        raise InputError(f"--env: {bare!r} has no value.", "Write it as NAME=VALUE.")
    env = dict(text.partition("=")[::2] for text in assignments)
    return _checked(Variant, env=env).env if env else {}


def _checked(model: type[M], **values: Any) -> M:
    try:
        return model(**values)
    except ValidationError as error:
        place, wording = explain(error)
        flag = _FLAGS.get(str(place[0]), f"--{place[0]}")
        raise InputError(f"{flag}: {wording}.", "Correct it or leave it out.") from None


def _model_options(given: Mapping[str, Any]) -> ModelOptions:
    tolerances = {name: given.get(name) for name in ("rtol", "atol")}
    for name, value in tolerances.items():
        if value is not None and not 0 <= value < math.inf:
            raise InputError(f"--{name}: {value} is no tolerance.", "Give 0 or more, as in 1e-3.")
    return ModelOptions(_inputs(given.get("inputs")), _dims(given.get("dims") or ()), **tolerances)


def check_targets(given: Mapping[str, Any], paths: Sequence[Path]) -> None:
    """Refuse an option that none of the targets has a use for: it is a slip of the user's."""
    options = _model_options(given)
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
