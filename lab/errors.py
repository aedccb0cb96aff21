"""One family of errors. Each has an exit code and advice, and the CLI catches them once."""

import difflib
import errno
import re
from collections.abc import Collection, Iterable
from types import UnionType
from typing import get_args

FREE_SPACE = "Free some space, for example with `lab prune`"
_DISK_FULL = re.compile(r"no space left|disk quota exceeded|quota exceeded \(os error", re.I)


class LabError(Exception):
    """Something lab can explain: `message` names the cause and `advice` the next step."""

    kind = "error"
    exit_code = 4

    def __init__(self, message: str, advice: str | None = None) -> None:
        # Both go to Exception so that the error survives pickling between machines.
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
    """Pins that cannot be met together."""

    kind = "conflict"


class NoAnswer(LabError):
    """Nothing is wrong with the input or the machine, but there is no answer."""

    kind = "no-answer"
    exit_code = 3


class Unbuildable(NoAnswer):
    """This TVM does not build. A trial turns it into the verdict of the same name."""

    kind = "unbuildable"


class Skipped(NoAnswer):
    """The machine lacks what the case needs. A trial turns it into the verdict."""

    kind = "skipped"


class MachineError(LabError):
    """A fault of the machine. It is never a verdict and is never cached."""

    kind = "machine"


class NetworkError(MachineError):
    kind = "network"


class EngineError(MachineError):
    """The Docker engine is out of reach, or refused a request."""

    kind = "engine"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest of `known`, or nothing when none is near."""
    nearest = difflib.get_close_matches(word, list(known), n=3, cutoff=0.5)
    return f"Did you mean {', '.join(nearest)}? " if nearest else ""


def is_disk_full(said: object) -> bool:
    """Whether an error or a tool's output says so. A used-up quota counts."""
    if isinstance(said, OSError):
        return said.errno in (errno.ENOSPC, errno.EDQUOT)
    return _DISK_FULL.search(str(said)) is not None


def explained(error: LabError | OSError) -> LabError:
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
    """The first fault in a chain. HTTP libraries wrap it several times over."""
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return error


def require_type(name: str, value: object, wanted: type | UnionType) -> None:
    """Refuse an argument of the Python interface that has the wrong type."""
    if not isinstance(value, wanted):
        names = (getattr(each, "__name__", "") for each in get_args(wanted) or [wanted])
        kinds = " or ".join(names).replace("NoneType", "None")
        raise InputError(f"`{name}` is of type {type(value).__name__}.", f"Give {kinds}.")


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"`{name}` is {value!r}.", f"Give one of {', '.join(map(repr, choices))}.")


def require_count(name: str, value: object) -> None:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"`{name}` is {value!r}.", "Give a whole number above 0.")
