"""A request becomes a lock: what to ask the solvers, and what may give way when they refuse."""

import datetime
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from lab import progress
from lab.case.lock import Artifact, Lock, Request
from lab.case.model import Deviation, package_name
from lab.environment import cuda, missing_wheels
from lab.environment.solve_python import fitting, solve_python
from lab.errors import ConflictError, did_you_mean
from lab.net.index import wheels_of
from lab.project import releases
from lab.settings import Settings

FFI = "apache-tvm-ffi"
# From this version on, PyPI's torch pulls in gigabytes of CUDA libraries.
_TORCH_WITH_CUDA_PACKAGES = Version("1.13")
_CONDA_NAMES = {"torch": "pytorch-cpu", "torchvision": "torchvision"}

Toolchains = Callable[[Sequence[str]], tuple[Artifact, ...]]


def resolve(settings: Settings, request: Request, toolchains: Toolchains) -> Lock:
    toolchains(_own_specs(request))  # A conflict here is one that no later attempt would mend.
    wanted = ", ".join(
        filter(None, [request.tvm_wheel and f"TVM {request.tvm_wheel}", *request.packages])
    )
    with progress.step(f"Resolving {wanted} as of {request.date}"):
        own_days = _own_days(settings, request)
        solve = partial(_solve, settings, own_days=own_days, toolchains=toolchains)
        conflicts = []
        for attempt in _attempts(request, own_days):
            try:
                lock = _torch_for_toolkit(attempt, solve)
            except ConflictError as conflict:
                conflicts.append(conflict)
                continue
            deviations = (*_concessions(request, attempt, lock), *lock.deviations)
            return lock.model_copy(update={"request": request, "deviations": deviations})
    raise conflicts[0]


def _own_specs(request: Request) -> list[str]:
    pip = ["pip"] if Version(request.python) < Version("3.7") else []
    return [f"python={request.python}", *request.conda, *pip]


def _own_days(settings: Settings, request: Request) -> dict[str, datetime.date]:
    """The packages that do not go by the request's date: TVM's, and exact pins from later."""
    days = {}
    if request.tvm_wheel and (wheel := releases.find_wheel(settings, Version(request.tvm_wheel))):
        # The wheel's bound on its FFI is open, and a later one does not load.
        days = {releases.PROJECT: wheel.uploaded, FFI: wheel.uploaded}
    for requirement in map(Requirement, request.packages):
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


def _attempts(request: Request, own_days: dict[str, datetime.date]) -> Iterator[Request]:
    """The request, and then ever less of it: a later date, one pin let go, all of them."""
    yield request
    later = request.model_copy(update={"date": max([request.date, *own_days.values()])})
    if later != request:
        yield later
    singly = [{name} for name in request.negotiable]
    for freed in [*singly, set(request.negotiable)] if len(singly) > 1 else singly:
        packages = [package_name(p) if package_name(p) in freed else p for p in request.packages]
        yield later.model_copy(update={"packages": tuple(packages)})


def _concessions(request: Request, attempt: Request, lock: Lock) -> Iterator[Deviation]:
    reason = "It cannot be met together with this TVM and the other pins."
    if attempt.date != request.date:
        yield Deviation(pin="date", wanted=str(request.date), used=str(attempt.date), reason=reason)
    for requirement in map(Requirement, set(request.packages) - set(attempt.packages)):
        name = package_name(requirement.name)
        used = lock.version_of(name) or lock.version_of(_CONDA_NAMES.get(name, name))
        if used and not requirement.specifier.contains(used, prereleases=True):
            yield Deviation(pin=name, wanted=str(requirement.specifier), used=used, reason=reason)


def _torch_for_toolkit(request: Request, solve: Callable[[Request], Lock]) -> Lock:
    """PyPI has one CUDA build of each torch, so go back a release at a time to the toolkit's."""
    first = lock = solve(request)
    own = cuda.torch_major(first)
    if own is None or not request.cuda or own == (wanted := Version(request.cuda).major):
        return first
    while (major := cuda.torch_major(lock)) and major > wanted:
        torch = Version(str(lock.version_of("torch")))
        older = (*request.packages, f"torch<{torch.major}.{torch.minor}")
        try:
            lock = solve(request.model_copy(update={"packages": older}))
        except ConflictError:
            break
    if cuda.torch_major(lock) == wanted:
        versions = str(first.version_of("torch")), str(lock.version_of("torch"))
        reason = f"It is the newest that PyPI has for CUDA {wanted}."
    else:
        lock, versions = first, (f"a build for CUDA {wanted}", f"one for CUDA {own}")
        reason = "PyPI has no other that meets the pins."
    deviation = Deviation(pin="torch", wanted=versions[0], used=versions[1], reason=reason)
    return lock.model_copy(update={"deviations": (*lock.deviations, deviation)})


def _solve(
    settings: Settings, request: Request, own_days: dict[str, datetime.date], toolchains: Toolchains
) -> Lock:
    specs = _own_specs(request)
    provided = {canonicalize_name(re.split(r"[^\w.+-]", spec)[0]) for spec in request.conda}
    late = missing_wheels.stand_ins(settings, request)
    specs += [name for name in late.conda if name not in provided]
    provided |= set(
        map(canonicalize_name, (*late.conda, *missing_wheels.backports(request.python)))
    )
    own_days = late.days | own_days
    deviations: list[Deviation] = []
    if torch := _cpu_torch(settings, request, own_days, toolchains):
        more, deviations = torch
        specs += more
        provided |= set(map(canonicalize_name, _CONDA_NAMES))
    tvm = [f"{releases.PROJECT}=={request.tvm_wheel}"] if request.tvm_wheel else []
    wheels = solve_python(
        settings, [*tvm, *request.packages], request.python, request.date, own_days, provided
    )
    toolchain = toolchains(specs)
    deviations += [
        missing_wheels.deviation(request, file.name, file.version)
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


def _cpu_torch(
    settings: Settings, request: Request, own_days: dict[str, datetime.date], toolchains: Toolchains
) -> tuple[list[str], list[Deviation]] | None:
    """conda-forge's specs for the torch of the request's day; None where PyPI's is the one."""
    asked = {package_name(p): Requirement(p) for p in request.packages}
    if not request.cpu_torch or not asked.keys() & _CONDA_NAMES.keys():
        return None
    asked.setdefault("torch", Requirement("torch"))
    of_the_day = {}
    for name in asked.keys() & _CONDA_NAMES.keys():
        day = own_days.get(name, request.date)
        files = [f for f in fitting(settings, name, request.python) if (f.uploaded or day) <= day]
        versions = list(asked[name].specifier.filter(file.version for file in files))
        if not versions:
            return None
        of_the_day[name] = versions[-1]
    if of_the_day["torch"] < _TORCH_WITH_CUDA_PACKAGES:
        return None
    specs = [f"{_CONDA_NAMES[name]}<={v.base_version}" for name, v in sorted(of_the_day.items())]
    try:
        got = {file.name: file.version for file in toolchains([*_own_specs(request), *specs])}
    except ConflictError:
        return None
    deviations = []
    for name, version in sorted(of_the_day.items()):
        used = got[_CONDA_NAMES[name]]
        if not asked[name].specifier.contains(used):
            return None
        if Version(used) != Version(version.base_version):
            reason = "It is the nearest CPU build on conda-forge; pin the version to get PyPI's."
            deviations.append(Deviation(pin=name, wanted=str(version), used=used, reason=reason))
    return specs, deviations
