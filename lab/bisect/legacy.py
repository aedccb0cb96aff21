"""Read the bisect runs that older lab releases saved, and decide which are still valid."""

import re
from typing import Any

from packaging.utils import canonicalize_name

from lab.case.lock import Lock
from lab.case.model import Case
from lab.outcome.model import Outcome
from lab.result import EnvironmentFacts

# Older releases misjudged scripts that use tests, threads or worker processes, that print
# tracebacks, or that catch exceptions.
_MISJUDGED_SOURCE = re.compile(
    rb"pytest|unittest|testing\.main|def test|thread|multiprocessing|concurrent|popen|except\b"
    rb"|subprocess|traceback",
    re.IGNORECASE,
)
# Older releases mistook a missing network or file, or an external kill, for a failure of the
# script.
_MISJUDGED_ERRORS = re.compile(
    r"URLError|gaierror|Connection|OSError|FileNotFound|ModuleNotFound"
    r"|SIG(HUP|INT|QUIT|KILL|TERM)|KeyboardInterrupt"
)
_FACTS = {"Runtime": "runtime", "Device": "device", "Toolchain": "toolchain"}
_FACTS |= {name: name for name in ("python", "compiler", "llvm", "cuda")}
_TVM_FACTS = {"TVM": "version", "TVM commit": "commit", "Library built from": "built_from"}


def upgrade_run(run: dict[str, Any]) -> dict[str, Any]:
    """Convert a run saved by lab 0.1 to the current fields. A newer run is returned unchanged."""
    if "way" not in run:
        return run
    way, environment = str(run.pop("way")).split(", "), run.pop("environment", None)
    if isinstance(environment, dict) and environment:
        tvm = {new: environment.pop(old, None) for old, new in _TVM_FACTS.items()}
        facts = {new: environment.pop(old, None) for old, new in _FACTS.items()}
        run["facts"] = {**facts, "tvm": tvm, "packages": environment}
    profile = way[0] if way[0] in ("quick", "release") else None
    return {**run, "profile": profile, "coverage": "coverage" in way}


def is_still_valid(
    case: Case, lock: Lock, outcome: Outcome | None, facts: EnvironmentFacts | None
) -> bool:
    """Return whether a run saved by an older lab release can be reused.

    The run must have used the package versions in `lock`, and both its script and its outcome must
    be of a kind that the older release judged correctly.
    """
    if not (outcome and facts) or _MISJUDGED_ERRORS.match(outcome.type or ""):
        return False
    installed = {canonicalize_name(name): version for name, version in facts.packages.items()}
    return (
        facts.python == lock.version_of("python")
        and all(
            installed.get(canonicalize_name(f.name)) == f.version
            for f in (*lock.packages, *lock.tvm)
        )
        and not any(
            _MISJUDGED_SOURCE.search(case.read(name)) for name in case.files if name.endswith(".py")
        )
    )
