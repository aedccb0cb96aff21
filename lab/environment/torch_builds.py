"""Which build of torch: conda-forge's for the CPU, or PyPI's for the toolkit's CUDA."""

import datetime
from collections.abc import Callable

from packaging.requirements import Requirement
from packaging.version import Version

from lab.case.lock import Artifact, Lock, LockRequest
from lab.case.model import Deviation, package_name
from lab.environment import cuda
from lab.environment.solve_python import fitting
from lab.errors import ConflictError
from lab.settings import Settings

# From this version on, PyPI's torch pulls in gigabytes of CUDA libraries.
_TORCH_WITH_CUDA_PACKAGES = Version("1.13")
CONDA_NAMES = {"torch": "pytorch-cpu", "torchvision": "torchvision"}


def for_toolkit(request: LockRequest, solve: Callable[[LockRequest], Lock]) -> Lock:
    """PyPI has one CUDA build of each torch, so go back a release at a time to the toolkit's."""
    first = lock = solve(request)
    own = cuda.torch_major(first)
    if own is None or not request.cuda or own == (wanted := Version(request.cuda).major):
        return first
    while (major := cuda.torch_major(lock)) and major > wanted:
        torch = Version(str(lock.version_of("torch")))
        older = (*request.packages, f"torch<{torch.major}.{torch.minor}")
        try:
            lock = solve(request.replace(packages=older))
        except ConflictError:
            break
    if cuda.torch_major(lock) == wanted:
        versions = str(first.version_of("torch")), str(lock.version_of("torch"))
        reason = f"It is the newest that PyPI has for CUDA {wanted}."
    else:
        lock, versions = first, (f"a build for CUDA {wanted}", f"one for CUDA {own}")
        reason = "PyPI has no other that meets the pins."
    deviation = Deviation.of("torch", versions[0], versions[1], reason)
    return lock.replace(deviations=(*lock.deviations, deviation))


def for_cpu(
    settings: Settings,
    request: LockRequest,
    own_days: dict[str, datetime.date],
    solve_with: Callable[[list[str]], tuple[Artifact, ...]],
) -> tuple[list[str], list[Deviation]] | None:
    """conda-forge's specs for the torch of the request's day; None where PyPI's is the one."""
    asked = {package_name(p): Requirement(p) for p in request.packages}
    if not request.cpu_torch or not asked.keys() & CONDA_NAMES.keys():
        return None
    asked.setdefault("torch", Requirement("torch"))
    of_the_day = {}
    for name in asked.keys() & CONDA_NAMES.keys():
        day = own_days.get(name, request.date)
        files = [f for f in fitting(settings, name, request.python) if (f.uploaded or day) <= day]
        versions = list(asked[name].specifier.filter(file.version for file in files))
        if not versions:
            return None
        of_the_day[name] = versions[-1]
    if of_the_day["torch"] < _TORCH_WITH_CUDA_PACKAGES:
        return None
    specs = [f"{CONDA_NAMES[name]}<={v.base_version}" for name, v in sorted(of_the_day.items())]
    try:
        got = {file.name: file.version for file in solve_with(specs)}
    except ConflictError:
        return None
    deviations = []
    for name, version in sorted(of_the_day.items()):
        used = got[CONDA_NAMES[name]]
        if not asked[name].specifier.contains(used):
            return None
        if Version(used) != Version(version.base_version):
            reason = "It is the nearest CPU build on conda-forge; pin the version to get PyPI's."
            deviations.append(Deviation.of(name, version, used, reason))
    return specs, deviations
