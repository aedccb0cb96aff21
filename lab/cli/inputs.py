"""Parse and validate the values of command-line options."""

import os
import re
from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from lab.case.load import explain
from lab.case.model import Variant
from lab.errors import InputError

_FLAG_BY_FIELD = {"packages": "--with", "output": "--match"}
M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], **values: object) -> M:
    """Build a pydantic model from option values, or raise an InputError that names the bad flag."""
    try:
        return model(**values)
    except ValidationError as error:
        place, wording = explain(error)
        flag = _FLAG_BY_FIELD.get(str(place[0]), f"--{place[0]}")
        raise InputError(f"{flag}: {wording}.", "Correct it or leave it out.") from None


def parse_shard(text: str | None) -> tuple[int, int]:
    """Parse `--shard I/N` into the shard's index, counted from 0, and the number of shards."""
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", "1/1" if text is None else text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(
            f"--shard: {text!r} is not a valid shard.", "Give I/N with I from 1 to N, as in 2/4."
        )
    return int(found[1]) - 1, int(found[2])


def parse_env(assignments: Sequence[str]) -> dict[str, str]:
    """Parse `--env` options into a dict of environment variables.

    `NAME=VALUE` sets a variable, and `NAME` alone copies its value from lab's own environment.
    """
    env = {}
    for text in assignments:
        name, equals, value = text.partition("=")
        if not equals and name not in os.environ:
            raise InputError(
                f"--env: {name!r} has no value, and no such variable is set.",
                "Write it as NAME=VALUE, or export it first.",
            )
        env[name] = value if equals else os.environ[name]
    return validated(Variant, env=env).env if env else {}


def parse_dimensions(texts: Sequence[str]) -> dict[str, int]:
    """Parse `--dim NAME=N` options into the size of each named dimension of an ONNX model."""
    sizes: dict[str, int] = {}
    for text in texts:
        found = re.fullmatch(r"\s*([^=]*[^=\s])\s*=\s*([0-9]{1,18})\s*", text)
        if not found:
            raise InputError(
                f"--dim: {text!r} is not NAME=N.", "Give one at a time, as in --dim batch=1."
            )
        if sizes.setdefault(found[1], int(found[2])) != int(found[2]):
            raise InputError(f"--dim: {found[1]} is given two sizes.", "Leave one out.")
    return sizes
