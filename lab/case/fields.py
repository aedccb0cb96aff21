"""The validated types of the fields in `case.toml`.

A case may come from an untrusted source, and its values end up in paths and on command lines. Each
type therefore rejects values that could escape the case's folder, be read as a command-line option,
or inject a line.
"""

import re
from functools import cache
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from lab.settings import parse_memory
from lab.text import is_hash

Verdict = Literal["passed", "reproduced", "failed", "unbuildable", "skipped"]
OutcomeKind = Literal["ok", "exception", "signal", "exit", "timeout", "oom"]
Device = Literal["cpu", "gpu"]
Origin = Literal["thread", "worker", "caught"]


class Model(BaseModel):
    """The base of lab's pydantic models, which are immutable and reject unknown keys."""

    # Building validators on first use keeps them out of the start-up of commands that need none.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def replace(self, **fields: object) -> Self:
        """Return a copy with the given fields changed, validating their names and values."""
        return self.model_validate({**vars(self), **fields})


def optional_field(default: Any, description: str | None = None) -> Any:
    """Declare a field that is left out of dumps and of `repr` while it has its default value.

    Use this for every field that is added to format 1, so that cache keys computed from dumps
    without the field stay valid.
    """
    return Field(default, description=description, exclude_if=lambda x: x == default, repr=False)


def _matching(pattern: str, description: str) -> AfterValidator:
    """Return a validator that strips a string and requires all of it to match `pattern`."""

    def check(text: str) -> str:
        text = text.strip()
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text!r} is not {description}")
        return text

    return AfterValidator(check)


def _lower_hash(ref: str) -> str:
    return ref.lower() if is_hash(ref) else ref


def _path_inside_case(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts or re.search(r"[\0-\x1f:]", name):
        raise ValueError(f"{name!r} is not a path inside the case's folder")
    return str(path)


@cache
def _requirement(text: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        requirement = Requirement(text.strip())
    except InvalidRequirement:
        raise ValueError(f"{text!r} is not a requirement such as onnx or torch==2.3.1") from None
    if requirement.url or not text.isprintable():
        raise ValueError(
            f"{text!r} is not a package from the Python index; give a name and a version"
        )
    return str(requirement)


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError) as error:
        raise ValueError(f"{text!r} is not a regular expression ({error})") from None
    return text


def _memory(text: str) -> str:
    parse_memory(text)
    return text


def _type_names(names: str | tuple[str, ...]) -> str | tuple[str, ...]:
    for name in (names,) if isinstance(names, str) else names:
        if not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(f"{name!r} is not a name such as ValueError or SIGSEGV")
    return names


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it contains a NUL character")
    return text


def _not_reserved(name: str) -> str:
    if name.startswith("LAB_"):
        raise ValueError(f"{name} starts with LAB_, which is reserved for lab's own variables")
    return name


def _on_off(value: Any) -> Any:
    return ("ON" if value else "OFF") if isinstance(value, bool) else value


Version = Annotated[str, _matching(r"\d+(\.\d+){0,3}", "a version such as 3.11 or 10.0.1")]
ReleaseName = Annotated[
    str, _matching(r"\d+(\.\d+){1,2}(\.?(rc|post|dev)\d+)?", "a release such as 0.26.0")
]
Ref = Annotated[
    str,
    _matching(r"\w[\w./+-]*(?<![./])", "a release, commit, tag, branch or date"),
    _matching(r"(?!.*\.\.).*", "a valid ref, because it contains `..`"),
    AfterValidator(_lower_hash),
]
CommitHash = Annotated[
    str, _matching(r"[0-9a-fA-F]{7,40}", "a commit hash"), AfterValidator(_lower_hash)
]
Image = Annotated[str, _matching(r"[a-zA-Z0-9][\w./:@-]*", "an image name such as ubuntu:20.04")]
Name = Annotated[str, _matching(r"\w[\w.-]*", "a name of letters, digits, `_`, `.` and `-`")]
CasePath = Annotated[str, AfterValidator(_path_inside_case)]
Package = Annotated[str, AfterValidator(_requirement)]
CondaSpec = Annotated[
    str, _matching(r"\w[\w.+-]*[\w.*<>=!,| ]*", "a conda-forge package such as psutil=5.7")
]
CMakeName = Annotated[str, _matching(r"[A-Za-z_]\w*", "the name of a CMake option")]
CMakeValue = Annotated[
    str, BeforeValidator(_on_off), _matching(r"[\w .,;:/=+-]*", "a plain CMake value")
]
Pattern = Annotated[str, Field(min_length=1), AfterValidator(_pattern)]
TypeNames = Annotated[str | tuple[str, ...], AfterValidator(_type_names)]
VariableName = Annotated[
    str, _matching(r"[A-Za-z_]\w*", "the name of a variable"), AfterValidator(_not_reserved)
]
Word = Annotated[str, AfterValidator(_no_nul)]
Memory = Annotated[str, AfterValidator(_memory)]
