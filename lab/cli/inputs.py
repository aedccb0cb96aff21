"""From the values of the shared options to what the rest of lab takes."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from lab.case.extras import with_extras
from lab.case.load import explain
from lab.case.model import Case, Pins, Signature, Variant
from lab.case.tests import in_tvm_tests
from lab.cli import model_options
from lab.errors import InputError
from lab.settings import load_settings
from lab.trial import Trial
from lab.trial.keep import require_new
from lab.trial.record import target_of

_FLAGS = {"packages": "--with", "output": "--match"}
M = TypeVar("M", bound=BaseModel)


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
    for_models = model_options.parsed(given)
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
