"""From the paths that a commit changed to how suspect it is and how much it recompiles. Pure."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from lab.bisect.search.line import Diff
from lab.project.layout import Role, role

# How much likelier a commit is to be the culprit if it changed a file in the failure's frames, and
# how much less likely if it changed only Python that the script never called.
_IN_FRAMES = 20.0
_NOT_CALLED = 0.1

# Rough shares of TVM's object files that depend on one file. They only steer the choice of probes.
_PUBLIC_HEADER = 0.3
_PRIVATE_HEADER = 0.03
_SOURCE = 0.002
_EVERYWHERE = ("3rdparty/dlpack", "3rdparty/dmlc-core", "3rdparty/tvm-ffi", "3rdparty/HalideIR")


@dataclass(frozen=True)
class Suspects:
    """Files, as `short` spells them, that the failure's frames name and that the script called."""

    frames: frozenset[str] = frozenset()
    # Empty if it is not known.
    called: frozenset[str] = frozenset()


def short(path: str) -> str:
    """The file and its folder, which a path in git and one in a traceback have in common."""
    return "/".join(path.split("/")[-2:])


def diff_of(paths: Iterable[str], suspects: Suspects) -> Diff:
    python = native = 0.0
    kept = 1.0
    for path in paths:
        suspicion = _IN_FRAMES if short(path) in suspects.frames else 1.0
        if role(path) is Role.NATIVE:
            native = max(native, suspicion)
            kept *= 1 - _dependents(path)
        elif role(path) is Role.PYTHON:
            if suspects.called and suspicion == 1 and short(path) not in suspects.called:
                suspicion = _NOT_CALLED
            python = max(python, suspicion)
    return Diff(python, native, 1 - kept)


def _dependents(path: str) -> float:
    if path in _EVERYWHERE:
        return 1.0
    if PurePosixPath(path).suffix not in (".h", ".hpp", ".cuh"):
        return _SOURCE
    return _PUBLIC_HEADER if "include" in path.split("/") else _PRIVATE_HEADER
