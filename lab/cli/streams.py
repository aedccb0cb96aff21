"""Handle standard streams that are closed, on a full disk, or a pipe that nobody reads."""

import io
import os
import sys
from typing import Any


class OutputLost(BaseException):
    """Writing to stdout failed.

    This is not an OSError, because Typer would turn an OSError into exit code 1.
    """

    def __init__(self, error: OSError) -> None:
        self.error = error


class _GuardedOutput(io.FileIO):
    """A raw stdout or stderr that switches to /dev/null after its first failed write."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:  # Later writes must not fail again.
                os.dup2(nowhere.fileno(), self.fileno())
            if self.fileno() == 1:
                raise OutputLost(error) from None
            return len(data)


def guard_standard_streams() -> None:
    """Replace the standard streams with wrappers that handle write errors.

    A failed write to stdout then raises OutputLost, and a failed write to stderr is ignored.
    """
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = getattr(sys, name)
        if stream is None:
            # Reserve the closed stream's descriptor, or the next file opened would get it.
            # /dev/null is opened read-only, so writes still fail.
            os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
        if number:
            raw = io.BufferedWriter(_GuardedOutput(number, "w", closefd=False))
            encoding = stream and stream.encoding
            stream = io.TextIOWrapper(raw, encoding, "backslashreplace", line_buffering=True)
        setattr(sys, name, stream or open(0, closefd=False))  # noqa: SIM115
