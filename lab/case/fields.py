"""The types of a case's fields.

A case may come from a stranger, and its values end up in paths and on command lines. Each type
admits only what cannot leave the case's folder, start an option, or add a line.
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
    # Building validators on first use keeps them out of the start-up of commands that need none.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def replace(self, **fields: object) -> Self:
        """A copy with these fields. Their names and values are checked, as when it was made."""
        return self.model_validate({**vars(self), **fields})


def added(default: Any, description: str | None = None) -> Any:
    """A field that format 1 gained later. Unset, it is in no dump, so that stored keys hold."""
    return Field(default, description=description, exclude_if=lambda x: x == default, repr=False)


def _shaped(pattern: str, wanted: str) -> AfterValidator:
    def check(text: str) -> str:
        text = text.strip()
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text!r} is not {wanted}")
        return text

    return AfterValidator(check)


def _lower_hash(ref: str) -> str:
    return ref.lower() if is_hash(ref) else ref


def _inside(name: str) -> str:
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
        raise ValueError(f"{text!r} is not a package of the index; give a name and a version")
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
        raise ValueError("it holds a NUL character")
    return text


def _not_labs(name: str) -> str:
    if name.startswith("LAB_"):
        raise ValueError(f"{name} starts with LAB_, as only lab's own variables may")
    return name


def _on_off(value: Any) -> Any:
    return ("ON" if value else "OFF") if isinstance(value, bool) else value


Version = Annotated[str, _shaped(r"\d+(\.\d+){0,3}", "a version such as 3.11 or 10.0.1")]
ReleaseName = Annotated[
    str, _shaped(r"\d+(\.\d+){1,2}(\.?(rc|post|dev)\d+)?", "a release such as 0.26.0")
]
Ref = Annotated[
    str,
    _shaped(r"\w[\w./+-]*(?<![./])", "a release, commit, tag, branch or date"),
    _shaped(r"(?!.*\.\.).*", "a ref: it leaves the repository"),
    AfterValidator(_lower_hash),
]
CommitHash = Annotated[
    str, _shaped(r"[0-9a-fA-F]{7,40}", "a commit hash"), AfterValidator(_lower_hash)
]
Image = Annotated[str, _shaped(r"[a-zA-Z0-9][\w./:@-]*", "an image name such as ubuntu:20.04")]
Name = Annotated[str, _shaped(r"\w[\w.-]*", "a name of letters, digits, `_`, `.` and `-`")]
CasePath = Annotated[str, AfterValidator(_inside)]
Package = Annotated[str, AfterValidator(_requirement)]
CondaSpec = Annotated[
    str, _shaped(r"\w[\w.+-]*[\w.*<>=!,| ]*", "a conda-forge package such as psutil=5.7")
]
CMakeName = Annotated[str, _shaped(r"[A-Za-z_]\w*", "the name of a CMake option")]
CMakeValue = Annotated[
    str, BeforeValidator(_on_off), _shaped(r"[\w .,;:/=+-]*", "a plain CMake value")
]
Pattern = Annotated[str, Field(min_length=1), AfterValidator(_pattern)]
TypeNames = Annotated[str | tuple[str, ...], AfterValidator(_type_names)]
VariableName = Annotated[
    str, _shaped(r"[A-Za-z_]\w*", "the name of a variable"), AfterValidator(_not_labs)
]
Word = Annotated[str, AfterValidator(_no_nul)]
Memory = Annotated[str, AfterValidator(_memory)]
