"""Lab's exception classes. Each has an exit code and advice, which the CLI prints in one place."""

import difflib
import errno
import re
from collections.abc import Collection, Iterable
from types import UnionType
from typing import get_args

FREE_SPACE = "Free some space, for example with `lab prune`"
_DISK_FULL = re.compile(r"no space left|disk quota exceeded|quota exceeded \(os error", re.I)


class LabError(Exception):
    """The base class of lab's errors: `message` gives the cause and `advice` the next step."""

    kind = "error"
    exit_code = 4

    def __init__(self, message: str, advice: str | None = None) -> None:
        # Both are passed to Exception so that the error survives pickling between machines.
        super().__init__(message, advice)
        self.message = message
        self.advice = advice

    def __str__(self) -> str:
        return self.message


class InputError(LabError):
    """Bad usage, or a file that lab cannot accept."""

    kind = "input"
    exit_code = 2


class ConflictError(InputError):
    """The pinned versions cannot all be satisfied together."""

    kind = "conflict"


class NoAnswer(LabError):
    """The input and the machine are fine, but lab cannot answer the question that was asked."""

    kind = "no-answer"
    exit_code = 3


class Unbuildable(NoAnswer):
    """The requested TVM does not build. A trial reports this as the verdict `unbuildable`."""

    kind = "unbuildable"


class Skipped(NoAnswer):
    """The machine lacks something that the case needs, such as a GPU.

    A trial reports this as the verdict `skipped`.
    """

    kind = "skipped"


class MachineError(LabError):
    """A problem with the machine, such as a full disk. It is never a verdict and never cached."""

    kind = "machine"


class NetworkError(MachineError):
    kind = "network"


class EngineError(MachineError):
    """The Docker engine is unreachable, or it refused a request."""

    kind = "engine"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return "Did you mean ...? " with the entries of `known` closest to `word`, or "" if none."""
    nearest = difflib.get_close_matches(word, list(known), n=3, cutoff=0.5)
    return f"Did you mean {', '.join(nearest)}? " if nearest else ""


def is_disk_full(problem: object) -> bool:
    """Return whether an error, or a tool's output, reports a full disk or an exceeded quota."""
    if isinstance(problem, OSError):
        return problem.errno in (errno.ENOSPC, errno.EDQUOT)
    return _DISK_FULL.search(str(problem)) is not None


def as_lab_error(error: LabError | OSError) -> LabError:
    """Convert an OSError to a MachineError with advice. A LabError is returned unchanged."""
    if isinstance(error, LabError):
        return error
    where = f": {error.filename}" if error.filename else ""
    if is_disk_full(error):
        return MachineError(
            f"The disk is full{where}.", f"{FREE_SPACE}, or move LAB_HOME. Nothing was lost."
        )
    return MachineError(
        f"{error.strerror or error}{where}.",
        "Check the path and its permissions. LAB_HOME moves lab's own state.",
    )


def root_cause(error: BaseException) -> BaseException:
    """Return the innermost exception of a chain. HTTP libraries wrap errors several times."""
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return error


def require_type(name: str, value: object, wanted: type | UnionType) -> None:
    """Raise InputError if an argument passed to lab's Python interface has the wrong type."""
    if not isinstance(value, wanted):
        names = (getattr(each, "__name__", "") for each in get_args(wanted) or [wanted])
        kinds = " or ".join(names).replace("NoneType", "None")
        raise InputError(f"`{name}` is of type {type(value).__name__}.", f"Give {kinds}.")


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"`{name}` is {value!r}.", f"Give one of {', '.join(map(repr, choices))}.")


def require_count(name: str, value: object) -> None:
    """Raise InputError unless the argument called `name` is a positive integer."""
    if not isinstance(value, int) or value < 1:
        raise InputError(f"`{name}` is {value!r}.", "Give a whole number above 0.")
