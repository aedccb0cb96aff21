"""Packages that had no wheel on a request's day. Lab builds none from its source archive."""

import datetime
from dataclasses import dataclass, field

from packaging.version import Version

from lab.case.lock import LockRequest
from lab.case.model import package_name
from lab.environment.solve_python import fitting
from lab.net.index import wheels_of
from lab.settings import Settings

# Old packages ask for these whatever the Python. From the version given they are in the standard
# library, and a copy on PYTHONPATH would hide it.
_BACKPORTS = {"argparse": "3", "enum34": "3.4", "typing": "3.5", "dataclasses": "3.7"}
# torch 1.5 to 1.7 need `future`. With no wheel of it, uv would go back to torch 1.4 unasked.
_IMPLIED = {"torch": "future"}


@dataclass
class StandIns:
    days: dict[str, datetime.date] = field(default_factory=dict)  # of each one's first wheel
    conda: list[str] = field(default_factory=list)  # those that never had one for this Python
    exact: list[str] = field(default_factory=list)  # pins of those whose wheels were yanked since


def backports(python: str) -> set[str]:
    return {name for name, since in _BACKPORTS.items() if Version(python) >= Version(since)}


def stand_ins(settings: Settings, request: LockRequest) -> StandIns:
    found = StandIns()
    if request.tvm_wheel:  # By the time of TVM's wheels, every package that matters had its own.
        return found
    names = [spec for spec in request.packages if spec == package_name(spec)]
    names += filter(None, (_IMPLIED.get(package_name(spec)) for spec in request.packages))
    for name in names:
        files = [f for f in fitting(settings, name, request.python) if not f.version.is_prerelease]
        first = min((file.uploaded or request.date for file in files), default=None)
        if first is None and wheels_of(settings, name):
            found.conda.append(name)
        elif first and first > request.date:
            found.days[name] = first
        # A resolver takes a yanked wheel only if it is pinned.
        then = [file for file in files if (file.uploaded or request.date) <= request.date]
        if name in request.packages and then and all(file.yanked for file in then):
            found.exact.append(f"{name}=={then[-1].version}")
    return found
