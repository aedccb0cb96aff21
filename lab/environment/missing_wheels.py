"""Find substitutes for packages that had no wheel on a request's date.

Lab never builds a Python package from its source distribution.
"""

import datetime
from dataclasses import dataclass, field

from packaging.version import Version

from lab.case.lock import LockRequest
from lab.case.model import package_name
from lab.environment.solve_python import compatible_wheels
from lab.net.index import wheels_of
from lab.settings import Settings

# Old packages require these backports on any Python. From the given Python version they are in the
# standard library, and a copy on PYTHONPATH would shadow the standard module.
_BACKPORTS = {"argparse": "3", "enum34": "3.4", "typing": "3.5", "dataclasses": "3.7"}
# torch 1.5 to 1.7 need `future`. Without a wheel of `future`, uv would silently fall back to torch
# 1.4.
_IMPLIED = {"torch": "future"}


@dataclass
class Substitutes:
    """How to install the packages that had no usable wheel on the requested date."""

    # The upload date of the first wheel, for each package whose first wheel came later.
    days: dict[str, datetime.date] = field(default_factory=dict)
    # Packages to take from conda-forge, because they never had a wheel for this Python.
    conda: list[str] = field(default_factory=list)
    # Exact pins for the packages whose wheels of that date have since been yanked.
    exact: list[str] = field(default_factory=list)


def backports(python: str) -> set[str]:
    """Return the backport packages that this Python already has in its standard library."""
    return {name for name, since in _BACKPORTS.items() if Version(python) >= Version(since)}


def find_substitutes(settings: Settings, request: LockRequest) -> Substitutes:
    """Return substitutes for the request's unpinned packages that had no wheel on its date."""
    found = Substitutes()
    if request.tvm_wheel:  # Every package that matters had wheels by the time that TVM did.
        return found
    names = [spec for spec in request.packages if spec == package_name(spec)]
    names += filter(None, (_IMPLIED.get(package_name(spec)) for spec in request.packages))
    for name in names:
        files = [
            f
            for f in compatible_wheels(settings, name, request.python)
            if not f.version.is_prerelease
        ]
        first = min((file.uploaded or request.date for file in files), default=None)
        if first is None and wheels_of(settings, name):
            found.conda.append(name)
        elif first and first > request.date:
            found.days[name] = first
        # A resolver accepts a yanked wheel only if its exact version is pinned.
        available = [file for file in files if (file.uploaded or request.date) <= request.date]
        if name in request.packages and available and all(file.yanked for file in available):
            found.exact.append(f"{name}=={available[-1].version}")
    return found
