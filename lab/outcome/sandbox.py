"""Failures that come of what a run lacks, and say nothing of TVM: a network, the user's files."""

import re
from collections.abc import Callable, Mapping

from lab.outcome.frames import short_path
from lab.outcome.model import Frame, Outcome
from lab.outcome.signature import last_tvm_function
from lab.text import redact

# curl and git, and wget
_UNRESOLVED = re.compile(r"(?:Could not resolve host: |unable to resolve host address .)([\w.-]+)")
_OF_THE_NETWORK = re.compile(r"(?i)download|connect|network|url|resol[uv]|no such file|not found")
_NOT_THERE = re.compile(
    r"(?i)no such file|not found|(cannot|can't|could not|failed to|unable to) (open|find|load|read)"
    r"|does(n't| not) exist"
)
_SYSTEM = re.compile(r"/(usr|lib\w*|s?bin|etc|opt|proc|sys|dev|var)(/|$)")


def wanted_address(
    failure: Outcome, addresses: Mapping[str, tuple[Frame, ...]], output: str
) -> str | None:
    """The address whose absence may explain `failure`, which can come long after the attempt.

    A crash, a wrong result, or an error of another part of TVM does not come of a lost download.
    """
    message = failure.message or ""
    addresses = addresses or dict.fromkeys(_UNRESOLVED.findall(output), ())
    if failure.kind in ("ok", "signal", "oom") or re.match("Not equal to|Arrays are not", message):
        return None
    place = last_tvm_function(failure.frames)
    for address, frames in reversed(list(addresses.items())):
        is_there = any((frame.function,) == place for frame in frames)
        if not place or is_there or _OF_THE_NETWORK.search(f"{failure.type} {message}"):
            return redact(address)
    return None


def missing_file(failure: Outcome, left_behind: Callable[[str], bool]) -> str | None:
    """The file that the script wanted. `left_behind` says if the user has one and the run not."""
    message = failure.message or ""
    if failure.kind not in ("exception", "exit"):
        return None
    if found := re.match(r"No module named '([\w.]+)'", message):
        stem = found[1].replace(".", "/")
        files = () if re.match(r"tvm(_ffi)?\b", stem) else (f"{stem}.py", f"{stem}/__init__.py")
        return next(
            (name.removesuffix("/__init__.py") for name in files if left_behind(name)), None
        )
    if not _NOT_THERE.search(message):
        return None
    quoted = re.findall(r"""['"]([^'"\n]+)['"]""", message)
    words = (word.rstrip(".") for word in re.findall(r"[\w./~+-]*\w[./][\w./+-]+", message))
    names = tuple(_in_work(name) for name in (*quoted, *words) if not _SYSTEM.match(name))
    # A file that is nowhere is the script's own affair only if TVM had no part in opening it.
    own = failure.type == "FileNotFoundError" and not any(
        frame.in_tvm or frame.file == "subprocess.py" for frame in failure.frames
    )
    unwritten = (name for name in names if own and not name.startswith("/tmp/"))
    return next(filter(left_behind, names[:20]), None) or next(unwritten, None)


def _in_work(path: str) -> str:
    return short_path(path) if re.match("/(case|work)/", path) else path.removeprefix("./")
