"""Choose a build of torch: conda-forge's for the CPU, or PyPI's for the requested CUDA version."""

import datetime
from collections.abc import Callable

from packaging.requirements import Requirement
from packaging.version import Version

from lab.case.lock import Artifact, Lock, LockRequest
from lab.case.model import Deviation, package_name
from lab.environment import cuda
from lab.environment.solve_python import compatible_wheels
from lab.errors import ConflictError
from lab.settings import Settings

# From this version on, PyPI's torch pulls in gigabytes of CUDA libraries.
_TORCH_WITH_CUDA_PACKAGES = Version("1.13")
CONDA_NAMES = {"torch": "pytorch-cpu", "torchvision": "torchvision"}


def solve_for_cuda(request: LockRequest, solve: Callable[[LockRequest], Lock]) -> Lock:
    """Solve `request`, downgrading torch if needed to a build for the requested CUDA version.

    PyPI has only one CUDA build of each torch release, so this goes back one release at a time. If
    no release matches, the first solution is kept. Either result is recorded as a deviation.
    """
    first = lock = solve(request)
    first_major = cuda.torch_major(first)
    if (
        first_major is None
        or not request.cuda
        or first_major == (wanted := Version(request.cuda).major)
    ):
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
        lock, versions = first, (f"a build for CUDA {wanted}", f"one for CUDA {first_major}")
        reason = "PyPI has no other that meets the pins."
    deviation = Deviation.of("torch", versions[0], versions[1], reason)
    return lock.replace(deviations=(*lock.deviations, deviation))


def conda_cpu_specs(
    settings: Settings,
    request: LockRequest,
    package_dates: dict[str, datetime.date],
    solve_with: Callable[[list[str]], tuple[Artifact, ...]],
) -> tuple[list[str], list[Deviation]] | None:
    """Return conda-forge specs for a CPU build of torch as of the request's date, with deviations.

    Return None if torch is not requested, or should come from PyPI.
    """
    asked = {package_name(p): Requirement(p) for p in request.packages}
    if not request.cpu_torch or not asked.keys() & CONDA_NAMES.keys():
        return None
    asked.setdefault("torch", Requirement("torch"))
    newest = {}
    for name in asked.keys() & CONDA_NAMES.keys():
        day = package_dates.get(name, request.date)
        files = [
            f
            for f in compatible_wheels(settings, name, request.python)
            if (f.uploaded or day) <= day
        ]
        versions = list(asked[name].specifier.filter(file.version for file in files))
        if not versions:
            return None
        newest[name] = versions[-1]
    if newest["torch"] < _TORCH_WITH_CUDA_PACKAGES:
        return None
    specs = [f"{CONDA_NAMES[name]}<={v.base_version}" for name, v in sorted(newest.items())]
    try:
        got = {file.name: file.version for file in solve_with(specs)}
    except ConflictError:
        return None
    deviations = []
    for name, version in sorted(newest.items()):
        used = got[CONDA_NAMES[name]]
        if not asked[name].specifier.contains(used):
            return None
        if Version(used) != Version(version.base_version):
            reason = "It is the nearest CPU build on conda-forge; pin the version to get PyPI's."
            deviations.append(Deviation.of(name, version, used, reason))
    return specs, deviations
