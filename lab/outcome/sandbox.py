"""Detects failures that the sandbox causes, and not TVM: no network, or a missing user file."""

import re
from collections.abc import Callable, Mapping

from lab.outcome.frames import short_path
from lab.outcome.model import Frame, Outcome
from lab.outcome.signature import last_tvm_function
from lab.text import redact

# This matches the DNS errors of curl, git and wget.
_UNRESOLVED = re.compile(r"(?:Could not resolve host: |unable to resolve host address .)([\w.-]+)")
_NETWORK_ERROR = re.compile(r"(?i)download|connect|network|url|resol[uv]|no such file|not found")
_FILE_NOT_FOUND = re.compile(
    r"(?i)no such file|not found|(cannot|can't|could not|failed to|unable to) (open|find|load|read)"
    r"|does(n't| not) exist"
)
_SYSTEM_PATH = re.compile(r"/(usr|lib\w*|s?bin|etc|opt|proc|sys|dev|var)(/|$)")


def unreachable_address(
    failure: Outcome, addresses: Mapping[str, tuple[Frame, ...]], output: str
) -> str | None:
    """Return the unreachable network address that may explain `failure`, or None.

    The failure can come long after the connection attempt. A crash, a wrong result or an error in
    an unrelated part of TVM is never attributed to a failed download.
    """
    message = failure.message or ""
    addresses = addresses or dict.fromkeys(_UNRESOLVED.findall(output), ())
    if failure.kind in ("ok", "signal", "oom") or re.match("Not equal to|Arrays are not", message):
        return None
    tvm_function = last_tvm_function(failure.frames)
    for address, frames in reversed(list(addresses.items())):
        in_same_function = any((frame.function,) == tvm_function for frame in frames)
        if (
            not tvm_function
            or in_same_function
            or _NETWORK_ERROR.search(f"{failure.type} {message}")
        ):
            return redact(address)
    return None


def missing_file(failure: Outcome, is_left_behind: Callable[[str], bool]) -> str | None:
    """Return the local file or module whose absence caused `failure`, or None.

    `is_left_behind` returns whether a path exists on the user's disk but was not copied into the
    run.
    """
    message = failure.message or ""
    if failure.kind not in ("exception", "exit"):
        return None
    if found := re.match(r"No module named '([\w.]+)'", message):
        stem = found[1].replace(".", "/")
        files = () if re.match(r"tvm(_ffi)?\b", stem) else (f"{stem}.py", f"{stem}/__init__.py")
        return next(
            (name.removesuffix("/__init__.py") for name in files if is_left_behind(name)), None
        )
    if not _FILE_NOT_FOUND.search(message):
        return None
    quoted = re.findall(r"""['"]([^'"\n]+)['"]""", message)
    words = (word.rstrip(".") for word in re.findall(r"[\w./~+-]*\w[./][\w./+-]+", message))
    names = tuple(
        _relative_to_work_folder(name) for name in (*quoted, *words) if not _SYSTEM_PATH.match(name)
    )
    # A file that the user does not have either counts as missing input only if TVM had no part in
    # opening it.
    opened_by_script = failure.type == "FileNotFoundError" and not any(
        frame.in_tvm or frame.file == "subprocess.py" for frame in failure.frames
    )
    nonexistent = (name for name in names if opened_by_script and not name.startswith("/tmp/"))
    return next(filter(is_left_behind, names[:20]), None) or next(nonexistent, None)


def _relative_to_work_folder(path: str) -> str:
    return short_path(path) if re.match("/(case|work)/", path) else path.removeprefix("./")
