"""From the values of the shared options to what the rest of lab takes."""

from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from lab.case.load import explain
from lab.case.model import Pins, Signature
from lab.errors import InputError
from lab.trial import Trial

_FLAGS = {"packages": "--with", "output": "--match"}
M = TypeVar("M", bound=BaseModel)


def trials_from(given: dict[str, Any], **more: Any) -> partial[Trial]:
    """`given` are the values of a group of options, and `more` the command's own fields."""
    tools = {name: given[name] for name in ("python", "llvm", "cuda")}
    match = given.get("match")
    return partial(
        Trial,
        variant=given["variant"],
        pins=_checked(Pins, packages=given["packages"] or (), **tools),
        device=given["device"],
        signature=None if match is None else _checked(Signature, output=match),
        require_gpu=given.get("require_gpu", False),
        **more,
    )


def _checked(model: type[M], **values: Any) -> M:
    try:
        return model(**values)
    except ValidationError as error:
        place, wording = explain(error)
        flag = _FLAGS.get(str(place[0]), f"--{place[0]}")
        raise InputError(f"{flag}: {wording}.", "Correct it or leave it out.") from None
