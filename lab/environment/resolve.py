"""A request becomes a lock: what to ask the solvers, and what may give way when they refuse."""

import datetime
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import partial

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from lab import progress
from lab.case.lock import Artifact, Lock, LockRequest
from lab.case.model import Deviation, package_name
from lab.environment import missing_wheels, torch_builds
from lab.environment.solve_python import fitting, solve_python
from lab.environment.torch_builds import CONDA_NAMES
from lab.errors import ConflictError, did_you_mean
from lab.net.index import wheels_of
from lab.project import quirks, releases
from lab.project.releases import FFI
from lab.settings import Settings

Toolchains = Callable[[Sequence[str]], tuple[Artifact, ...]]


def resolve(settings: Settings, request: LockRequest, toolchains: Toolchains) -> Lock:
    python = _available_python(request, toolchains)
    wanted = ", ".join(
        filter(None, [request.tvm_wheel and f"TVM {request.tvm_wheel}", *request.packages])
    )
    with progress.step(f"Resolving {wanted} as of {request.date}") if wanted else nullcontext():
        own_days = _own_days(settings, request)
        solve = partial(_solve, settings, own_days=own_days, toolchains=toolchains)
        conflicts = []
        for attempt in _attempts(request.replace(python=python), own_days):
            try:
                lock = torch_builds.for_toolkit(attempt, solve)
            except ConflictError as conflict:
                conflicts.append(conflict)
                continue
            deviations = (
                *_concessions(request, attempt, lock),
                *_held_back(settings, attempt, lock),
                *lock.deviations,
            )
            return lock.replace(request=request, deviations=deviations)
    raise conflicts[0]


def _own_specs(request: LockRequest) -> list[str]:
    pip = ["pip"] if Version(request.python) < Version("3.7") else []
    # A build's tool, such as setuptools, also serves the script, and so must meet its ceiling.
    ceilings = [spec for spec in request.ceilings if package_name(spec) in request.conda]
    return [f"python={request.python}", *request.conda, *ceilings, *pip]


def _available_python(request: LockRequest, toolchains: Toolchains) -> str:
    """The Python that is asked for, or the nearest patch release of its series that solves.

    Any other conflict in the toolchain is one that no later attempt would mend.
    """

    def solved(python: str) -> tuple[Artifact, ...]:
        return toolchains(_own_specs(request.replace(python=python)))

    try:
        solved(request.python)
    except ConflictError:
        if request.python.count(".") != 2:
            raise
        series, _, patch = request.python.rpartition(".")
        last = next(Version(file.version).micro for file in solved(series) if file.name == "python")
        for near in sorted(range(last, -1, -1), key=lambda near: abs(near - int(patch))):
            with suppress(ConflictError):
                if near != int(patch) and solved(f"{series}.{near}"):
                    return f"{series}.{near}"
        raise
    return request.python


def _own_days(settings: Settings, request: LockRequest) -> dict[str, datetime.date]:
    """The packages that do not go by the request's date: TVM's, and exact pins from later."""
    days = {}
    if request.tvm_wheel and (wheel := releases.find_wheel(settings, Version(request.tvm_wheel))):
        # The wheel's bound on its FFI is open, and a later one does not load.
        days = {releases.PROJECT: wheel.uploaded, FFI: wheel.uploaded}
    lockstep = {name for name in map(package_name, request.packages) if quirks.is_lockstep(name)}
    versions_of_tree = [spec for spec in request.ceilings if package_name(spec) in lockstep]
    for requirement in map(Requirement, (*request.packages, *versions_of_tree)):
        name = package_name(requirement.name)
        if not any(s.operator == "==" for s in requirement.specifier) or name in request.negotiable:
            continue
        files = wheels_of(settings, name)
        matching = [f for f in files if requirement.specifier.contains(f.version, prereleases=True)]
        if files and not matching:
            versions = [str(v) for v in sorted({file.version for file in files}, reverse=True)]
            asked = str(requirement.specifier).lstrip("=")
            raise ConflictError(
                f"The index has no wheel for {requirement}.",
                f"{did_you_mean(asked, versions)}The newest is {versions[0]}.",
            )
        uploads = [file.uploaded for file in matching if file.uploaded]
        if uploads and min(uploads) >= days.get(name, request.date):
            days[name] = max(uploads)
    return days


def _attempts(request: LockRequest, own_days: dict[str, datetime.date]) -> Iterator[LockRequest]:
    """The request, and then ever less of it: a later date, the case's pins, and the ceilings."""
    yield request
    later = request.replace(date=max([request.date, *own_days.values()]))
    if later != request:
        yield later
    bounded = sorted(set(map(package_name, request.ceilings)))
    for lifted in [set(), *_each_and_all(bounded)]:
        ceilings = tuple(c for c in request.ceilings if package_name(c) not in lifted)
        for freed in [set(), *_each_and_all(request.negotiable)][not lifted :]:
            packages = (
                package_name(p) if package_name(p) in freed else p for p in request.packages
            )
            yield later.replace(packages=tuple(packages), ceilings=ceilings)


def _each_and_all(names: Sequence[str]) -> list[set[str]]:
    return [{name} for name in names] + [set(names)] * (len(names) > 1)


def _concessions(request: LockRequest, attempt: LockRequest, lock: Lock) -> Iterator[Deviation]:
    if attempt.python != request.python:
        reason = "It is the nearest of its series that conda-forge can install."
        yield Deviation.of("python", request.python, attempt.python, reason)
    reason = "It cannot be met together with this TVM and the other pins."
    if attempt.date != request.date:
        yield Deviation.of("date", request.date, attempt.date, reason)
    unmet = dict.fromkeys(set(request.packages) - set(attempt.packages), reason)
    for ceiling in set(request.ceilings) - set(attempt.ceilings):
        unmet[ceiling] = f"{quirks.reason_for(ceiling)} The pins allow no such version."
    for spec, why in sorted(unmet.items()):
        name, wanted = package_name(spec), Requirement(spec).specifier
        used = lock.version_of(name) or lock.version_of(CONDA_NAMES.get(name, name))
        if used and not wanted.contains(used, prereleases=True):
            yield Deviation.of(name, wanted, used, why)


def _held_back(settings: Settings, request: LockRequest, lock: Lock) -> Iterator[Deviation]:
    """Each package that a ceiling keeps below the version that the pins and the day would give."""
    pinned = {package_name(spec): Requirement(spec).specifier for spec in request.packages}
    for name in sorted(set(map(package_name, request.ceilings))):
        if quirks.is_lockstep(name) or not (used := lock.version_of(name)):
            continue
        files = fitting(settings, name, request.python)
        of_the_day = (
            file.version for file in files if file.uploaded and file.uploaded <= request.date
        )
        newest = max(pinned.get(name, SpecifierSet()).filter(of_the_day), default=Version(used))
        for ceiling in request.ceilings:
            if package_name(ceiling) == name and newest not in Requirement(ceiling).specifier:
                yield Deviation.of(name, newest, used, quirks.reason_for(ceiling))
                break


def _solve(
    settings: Settings,
    request: LockRequest,
    own_days: dict[str, datetime.date],
    toolchains: Toolchains,
) -> Lock:
    specs = _own_specs(request)
    late = missing_wheels.stand_ins(settings, request)
    provided: set[str] = {canonicalize_name(re.split(r"[^\w.+-]", x)[0]) for x in request.conda}
    specs += [name for name in late.conda if name not in provided]
    provided |= {*late.conda, *missing_wheels.backports(request.python)}
    own_days = late.days | own_days
    deviations: list[Deviation] = []
    if torch := torch_builds.for_cpu(
        settings, request, own_days, lambda more: toolchains([*_own_specs(request), *more])
    ):
        more, deviations = torch
        specs += more
        provided |= set(CONDA_NAMES)
    tvm = [f"{releases.PROJECT}=={request.tvm_wheel}"] if request.tvm_wheel else []
    whole = request.replace(packages=(*tvm, *request.packages, *late.exact))
    wheels = solve_python(settings, whole, own_days, provided)
    toolchain = toolchains(specs)
    reason = f"It had no wheel for Python {request.python} then."
    deviations += [
        Deviation.of(file.name, f"its release of {request.date}", file.version, reason)
        for file in (*wheels, *toolchain)
        if file.name in (late.conda if file.subdir else late.days)
    ]
    is_tvm = {releases.PROJECT, FFI} if tvm else set()
    return Lock(
        request=request,
        toolchain_specs=tuple(specs),
        toolchain=toolchain,
        packages=tuple(wheel for wheel in wheels if wheel.name not in is_tvm),
        tvm=tuple(wheel for wheel in wheels if wheel.name in is_tvm),
        deviations=tuple(deviations),
    )
