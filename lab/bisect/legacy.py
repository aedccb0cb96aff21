"""The runs that earlier releases saved: reading them, and telling which of them still count."""

import re
from typing import Any

from packaging.utils import canonicalize_name

from lab.case.lock import Lock
from lab.case.model import Case
from lab.outcome.model import Outcome
from lab.result import EnvironmentFacts

# They misread tests, threads, workers, printed tracebacks, and the errors that a script catches.
_MISREAD = re.compile(
    rb"pytest|unittest|testing\.main|def test|thread|multiprocessing|concurrent|popen|except\b"
    rb"|subprocess|traceback",
    re.IGNORECASE,
)
# They took a missing network or file, or a kill from outside, for a failure of the script.
_MISREAD_TYPES = re.compile(
    r"URLError|gaierror|Connection|OSError|FileNotFound|ModuleNotFound"
    r"|SIG(HUP|INT|QUIT|KILL|TERM)|KeyboardInterrupt"
)
_FACTS = {"Runtime": "runtime", "Device": "device", "Toolchain": "toolchain"}
_FACTS |= {name: name for name in ("python", "compiler", "llvm", "cuda")}
_TVM_FACTS = {"TVM": "version", "TVM commit": "commit", "Library built from": "built_from"}


def upgraded(run: dict[str, Any]) -> dict[str, Any]:
    """A run of the first release in today's fields. Any other is returned as it is."""
    if "way" not in run:
        return run
    way, seen = str(run.pop("way")).split(", "), run.pop("environment", None)
    if isinstance(seen, dict) and seen:
        tvm = {new: seen.pop(old, None) for old, new in _TVM_FACTS.items()}
        facts = {new: seen.pop(old, None) for old, new in _FACTS.items()}
        run["facts"] = {**facts, "tvm": tvm, "packages": seen}
    profile = way[0] if way[0] in ("quick", "release") else None
    return {**run, "profile": profile, "coverage": "coverage" in way}


def still_holds(
    case: Case, lock: Lock, outcome: Outcome | None, facts: EnvironmentFacts | None
) -> bool:
    """Whether it had the versions that `lock` has, and its ending would be read the same today."""
    if not (outcome and facts) or _MISREAD_TYPES.match(outcome.type or ""):
        return False
    had = {canonicalize_name(name): version for name, version in facts.packages.items()}
    return (
        facts.python == lock.version_of("python")
        and all(
            had.get(canonicalize_name(f.name)) == f.version for f in (*lock.packages, *lock.tvm)
        )
        and not any(_MISREAD.search(case.read(name)) for name in case.files if name.endswith(".py"))
    )
