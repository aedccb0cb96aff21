"""Standard streams that may be closed, full, or a pipe that nobody reads."""

import io
import os
import sys
from typing import Any


class OutputLost(BaseException):
    """Writing to stdout failed. It is no OSError, which Typer would turn into exit code 1."""

    def __init__(self, error: OSError) -> None:
        self.error = error


class _Guarded(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:  # so that it fails only once
                os.dup2(nowhere.fileno(), self.fileno())
            if self.fileno() == 1:
                raise OutputLost(error) from None
            return len(data)


def guard() -> None:
    """From now on a fault of stdout raises OutputLost, and one of stderr loses only its text."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = getattr(sys, name)
        if stream is None:
            # A closed stream's number would go to the next file opened. Writes still fail.
            os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
        if number:
            raw = io.BufferedWriter(_Guarded(number, "w", closefd=False))
            encoding = stream and stream.encoding
            stream = io.TextIOWrapper(raw, encoding, "backslashreplace", line_buffering=True)
        setattr(sys, name, stream or open(0, closefd=False))  # noqa: SIM115
