"""Estimate from a commit's changed paths how suspect it is and how much it recompiles.

This module does no I/O.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from lab.bisect.search.line import Diff
from lab.build.inventory import Includes
from lab.project.layout import Role, recompile_fraction, role

# These factors scale a commit's chance of being the culprit: up if it changed a file in the
# failure's stack frames, and down if it changed only Python that the script never called.
_IN_FRAMES_WEIGHT = 20.0
_NOT_CALLED_WEIGHT = 0.1


@dataclass(frozen=True)
class ScriptFiles:
    """The TVM files that appear in the failure's stack frames, and those that the script called.

    Each path is shortened by `short` to its last folder and file name.
    """

    frames: frozenset[str] = frozenset()
    # This is empty if no coverage was recorded.
    called: frozenset[str] = frozenset()


def short(path: str) -> str:
    """Return a path's last folder and file name, which are the same in git and in a traceback."""
    return "/".join(path.split("/")[-2:])


def diff_of(
    paths: Iterable[str], script_files: ScriptFiles, includes: Includes | None = None
) -> Diff:
    """Return how suspect a change to `paths` is, and what share of TVM it recompiles.

    The share comes from the include graph. Without a graph, or for a file that is not in it, fall
    back to typical shares measured on TVM's history.
    """
    python = native = 0.0
    unaffected, in_graph = 1.0, []
    for path in paths:
        suspicion = _IN_FRAMES_WEIGHT if short(path) in script_files.frames else 1.0
        if role(path) is Role.NATIVE or (includes and path in includes.readers):
            native = max(native, suspicion)
            if includes and path in includes.readers:
                in_graph.append(path)
            else:
                unaffected *= 1 - recompile_fraction(path)
        elif role(path) is Role.PYTHON:
            if script_files.called and suspicion == 1 and short(path) not in script_files.called:
                suspicion = _NOT_CALLED_WEIGHT
            python = max(python, suspicion)
    if includes and in_graph:
        unaffected *= 1 - includes.share(in_graph)
    return Diff(python, native, 1 - unaffected)
