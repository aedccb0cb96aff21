"""Resolve a request to a lock, relaxing the request step by step if the solvers find a conflict."""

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
from lab.environment.solve_python import compatible_wheels, solve_python
from lab.environment.torch_builds import CONDA_NAMES
from lab.errors import ConflictError, did_you_mean
from lab.net.index import wheels_of
from lab.project import quirks, releases
from lab.project.releases import FFI
from lab.settings import Settings

Toolchains = Callable[[Sequence[str]], tuple[Artifact, ...]]


def resolve(settings: Settings, request: LockRequest, toolchains: Toolchains) -> Lock:
    """Resolve `request` to exact packages, and record each relaxed pin as a deviation.

    If no relaxed request can be solved either, raise the ConflictError of the original request.
    """
    python = _available_python(request, toolchains)
    wanted = ", ".join(
        filter(None, [request.tvm_wheel and f"TVM {request.tvm_wheel}", *request.packages])
    )
    with progress.step(f"Resolving {wanted} as of {request.date}") if wanted else nullcontext():
        package_dates = _package_dates(settings, request)
        solve = partial(_solve, settings, package_dates=package_dates, toolchains=toolchains)
        conflicts = []
        for relaxed in _relaxed_requests(request.replace(python=python), package_dates):
            try:
                lock = torch_builds.solve_for_cuda(relaxed, solve)
                if bounds := _broken_bounds(relaxed, lock):
                    relaxed = relaxed.replace(ceilings=(*relaxed.ceilings, *bounds))
                    with suppress(ConflictError):
                        lock = torch_builds.solve_for_cuda(relaxed, solve)
            except ConflictError as conflict:
                conflicts.append(conflict)
                continue
            deviations = (
                *_relaxation_deviations(request, relaxed, lock),
                *_ceiling_deviations(settings, relaxed, lock),
                *lock.deviations,
            )
            return lock.replace(request=request, deviations=deviations)
    raise conflicts[0]


def _broken_bounds(request: LockRequest, lock: Lock) -> list[str]:
    """Return the ceilings that the lock's packages need without declaring them, and it exceeds."""

    def is_met(spec: str) -> bool | None:
        version = lock.version_of(package_name(spec))
        return Requirement(spec).specifier.contains(version, True) if version else None

    pinned = {package_name(spec) for spec in request.packages if Requirement(spec).specifier}
    return [
        ceiling
        for package, ceiling in quirks.undeclared_bounds()
        if is_met(package) and is_met(ceiling) is False and package_name(ceiling) not in pinned
    ]


def _conda_specs(request: LockRequest) -> list[str]:
    """Return the conda specs of the request's toolchain, including Python."""
    pip = ["pip"] if Version(request.python) < Version("3.7") else []
    # The script can also import a build tool such as setuptools, so the tool's ceiling applies.
    ceilings = [spec for spec in request.ceilings if package_name(spec) in request.conda]
    return [f"python={request.python}", *request.conda, *ceilings, *pip]


def _available_python(request: LockRequest, toolchains: Toolchains) -> str:
    """Return the requested Python version, or the nearest patch release that conda can install.

    Any other conflict in the toolchain is raised here, since relaxing the request would not fix it.
    """

    def solved(python: str) -> tuple[Artifact, ...]:
        return toolchains(_conda_specs(request.replace(python=python)))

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


def _package_dates(settings: Settings, request: LockRequest) -> dict[str, datetime.date]:
    """Return the cutoff date of each package that is not resolved as of the request's date.

    These are TVM's wheel and its FFI, and packages pinned to an exact version that was uploaded
    later.
    """
    days = {}
    if request.tvm_wheel and (wheel := releases.find_wheel(settings, Version(request.tvm_wheel))):
        # The wheel sets no upper bound on apache-tvm-ffi, but a later FFI fails to load.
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


def _relaxed_requests(
    request: LockRequest, package_dates: dict[str, datetime.date]
) -> Iterator[LockRequest]:
    """Yield the request, and then versions of it that are more and more relaxed.

    First the date moves later, then the case's negotiable pins are dropped, and then the ceilings.
    """
    yield request
    later = request.replace(date=max([request.date, *package_dates.values()]))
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
    """Return a set for each single name, and then the set of all names if there are several."""
    return [{name} for name in names] + [set(names)] * (len(names) > 1)


def _relaxation_deviations(
    request: LockRequest, relaxed: LockRequest, lock: Lock
) -> Iterator[Deviation]:
    """Yield a deviation for each part of `request` that was relaxed to obtain `lock`."""
    if relaxed.python != request.python:
        reason = "It is the nearest of its series that conda-forge can install."
        yield Deviation.of("python", request.python, relaxed.python, reason)
    reason = "It cannot be met together with this TVM and the other pins."
    if relaxed.date != request.date:
        yield Deviation.of("date", request.date, relaxed.date, reason)
    unmet = dict.fromkeys(set(request.packages) - set(relaxed.packages), reason)
    for ceiling in set(request.ceilings) - set(relaxed.ceilings):
        unmet[ceiling] = f"{quirks.reason_for(ceiling)} The pins allow no such version."
    for spec, why in sorted(unmet.items()):
        name, wanted = package_name(spec), Requirement(spec).specifier
        used = lock.version_of(name) or lock.version_of(CONDA_NAMES.get(name, name))
        if used and not wanted.contains(used, prereleases=True):
            yield Deviation.of(name, wanted, used, why)


def _ceiling_deviations(
    settings: Settings, request: LockRequest, lock: Lock
) -> Iterator[Deviation]:
    """Yield a deviation for each package that an upper bound keeps at an older version.

    The comparison is with the version that the pins and the date alone would select.
    """
    pinned = {package_name(spec): Requirement(spec).specifier for spec in request.packages}
    for name in sorted(set(map(package_name, request.ceilings))):
        if quirks.is_lockstep(name) or not (used := lock.version_of(name)):
            continue
        files = compatible_wheels(settings, name, request.python)
        available = (
            file.version for file in files if file.uploaded and file.uploaded <= request.date
        )
        newest = max(pinned.get(name, SpecifierSet()).filter(available), default=Version(used))
        for ceiling in request.ceilings:
            if package_name(ceiling) == name and newest not in Requirement(ceiling).specifier:
                yield Deviation.of(name, newest, used, quirks.reason_for(ceiling))
                break


def _solve(
    settings: Settings,
    request: LockRequest,
    package_dates: dict[str, datetime.date],
    toolchains: Toolchains,
) -> Lock:
    """Solve one request as it is, with conda and uv. Raise ConflictError if that is impossible."""
    specs = _conda_specs(request)
    substitutes = missing_wheels.find_substitutes(settings, request)
    provided: set[str] = {canonicalize_name(re.split(r"[^\w.+-]", x)[0]) for x in request.conda}
    specs += [name for name in substitutes.conda if name not in provided]
    provided |= {*substitutes.conda, *missing_wheels.backports(request.python)}
    package_dates = substitutes.days | package_dates
    deviations: list[Deviation] = []
    if torch := torch_builds.conda_cpu_specs(
        settings, request, package_dates, lambda more: toolchains([*_conda_specs(request), *more])
    ):
        more, deviations = torch
        specs += more
        provided |= set(CONDA_NAMES)
    tvm = [f"{releases.PROJECT}=={request.tvm_wheel}"] if request.tvm_wheel else []
    with_tvm = request.replace(packages=(*tvm, *request.packages, *substitutes.exact))
    wheels = solve_python(settings, with_tvm, package_dates, provided)
    toolchain = toolchains(specs)
    reason = f"It had no wheel for Python {request.python} then."
    deviations += [
        Deviation.of(file.name, f"its release of {request.date}", file.version, reason)
        for file in (*wheels, *toolchain)
        if file.name in (substitutes.conda if file.subdir else substitutes.days)
    ]
    tvm_names = {releases.PROJECT, FFI} if tvm else set()
    return Lock(
        request=request,
        toolchain_specs=tuple(specs),
        toolchain=toolchain,
        packages=tuple(wheel for wheel in wheels if wheel.name not in tvm_names),
        tvm=tuple(wheel for wheel in wheels if wheel.name in tvm_names),
        deviations=tuple(deviations),
    )
