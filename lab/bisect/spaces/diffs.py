"""From the paths that a commit changed to how suspect it is and how much it recompiles. Pure."""

from collections.abc import Iterable
from dataclasses import dataclass

from lab.bisect.search.line import Diff
from lab.build.inventory import Includes
from lab.project.layout import Role, reach, role

# How much likelier a commit is to be the culprit if it changed a file in the failure's frames, and
# how much less likely if it changed only Python that the script never called.
_IN_FRAMES = 20.0
_NOT_CALLED = 0.1


@dataclass(frozen=True)
class ScriptFiles:
    """Files, as `short` spells them, that the failure's frames name and that the script called."""

    frames: frozenset[str] = frozenset()
    # Empty if it is not known.
    called: frozenset[str] = frozenset()


def short(path: str) -> str:
    """The file and its folder, which a path in git and one in a traceback have in common."""
    return "/".join(path.split("/")[-2:])


def diff_of(paths: Iterable[str], suspects: ScriptFiles, includes: Includes | None = None) -> Diff:
    """With no include graph, or for a file that it lacks, the shares are those of TVM's history."""
    python = native = 0.0
    kept, known = 1.0, []
    for path in paths:
        suspicion = _IN_FRAMES if short(path) in suspects.frames else 1.0
        if role(path) is Role.NATIVE or (includes and path in includes.readers):
            native = max(native, suspicion)
            if includes and path in includes.readers:
                known.append(path)
            else:
                kept *= 1 - reach(path)
        elif role(path) is Role.PYTHON:
            if suspects.called and suspicion == 1 and short(path) not in suspects.called:
                suspicion = _NOT_CALLED
            python = max(python, suspicion)
    if includes and known:
        kept *= 1 - includes.share(known)
    return Diff(python, native, 1 - kept)
