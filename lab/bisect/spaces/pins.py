"""The versions of one pin as the space of a bisect, with TVM held still."""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from lab.bisect.journal import Journal
from lab.bisect.request import Request
from lab.bisect.spaces.base import Space, versions_between
from lab.case.lock import LockRequest
from lab.case.model import Pins
from lab.environment.solve_conda import solve_conda
from lab.environment.solve_python import fitting
from lab.errors import ConflictError, InputError, did_you_mean
from lab.settings import Settings
from lab.trial import Trial
from lab.trial.resolving import resolve_trial

# The pins that are not Python packages, and the conda-forge package that has each one's versions.
_TOOLS = {
    "python": "python",
    "llvm": "llvmdev",
    "compiler": "gxx_impl_linux-64",
    "cmake": "cmake",
    "cuda": "cuda-version",
}


def between_pins(request: Request, settings: Settings, journal: Journal) -> Space | None:
    if (axis := request.axis) == "tvm":
        return None
    ends = [_version(end) for end in (request.good, request.bad) if end]
    tvm = journal.remember("tvm", lambda: resolve_trial(request.trial, settings).tvm.ref)
    resolved = resolve_trial(replace(request.trial, tvm=tvm), settings)
    asked = resolved.requirements().request
    if axis in ("llvm", "cmake") and asked.tvm_wheel:
        raise InputError(
            f"TVM {tvm} comes as a wheel, which is already built, so {axis} cannot move.",
            f"Give a commit or a tag as --tvm, such as v{tvm}.",
        )

    def trial(version: str) -> Trial:
        pin = {axis: version} if axis in _TOOLS else {"packages": [f"{axis}=={version}"]}
        pins = request.trial.pins.overlaid(Pins.model_validate(pin))
        return replace(resolved.trial, variant=resolved.variant.name, pins=pins)

    if axis in _TOOLS:
        known = list(_tool_versions(settings, axis, ends))
    else:
        known = _package_versions(settings, request, asked, ends)
    return versions_between(known, request.good, request.bad, trial, settings)


def _version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        advice = "Under --axis, --good and --bad are versions of the pin, and --tvm names the TVM."
        raise InputError(f"{text!r} is not a version.", advice) from None


def _package_versions(
    settings: Settings, request: Request, asked: LockRequest, ends: list[Version]
) -> list[Version]:
    name = canonicalize_name(request.axis)
    files = fitting(settings, name, asked.python) if re.fullmatch(r"[a-z0-9-]+", name) else []
    versions = sorted({file.version for file in files})
    if not versions:
        raise InputError(
            f"{request.axis} is not a pin, or a package with a wheel for Python {asked.python}.",
            f"{did_you_mean(name, _TOOLS)}--axis takes {', '.join(_TOOLS)} or a package's name.",
        )
    for end in ends:
        if end not in versions:
            names = [str(version) for version in versions]
            raise InputError(
                f"{name} {end} has no wheel for Python {asked.python}.",
                f"{did_you_mean(str(end), names)}There are wheels from {names[0]} to {names[-1]}.",
            )
    return [version for version in versions if request.pre or not version.is_prerelease]


def _tool_versions(settings: Settings, axis: str, ends: list[Version]) -> Iterator[Version]:
    """Newest first, and as fine as the ends are: 15 and 19 give majors, and 3.9 gives minors."""
    if len(ends) < 2 or not all(re.fullmatch(r"\d+(\.\d+){0,3}", str(end)) for end in ends):
        raise InputError(
            f"--axis {axis} needs --good and --bad, as plain versions.",
            "Write them like 15, 3.11 or 10.0.1.",
        )
    digits = max(len(end.release) for end in ends)
    version, package = max(ends), _TOOLS[axis]
    while version > min(ends):
        try:
            # `a0` keeps out the pre-releases of this very version.
            files = solve_conda(settings, [f"{package}<{version}a0"])
        except ConflictError:
            return
        found = next(file.version for file in files if file.name == package)
        older = Version(".".join(re.findall(r"\d+", found)[:digits]))
        if older >= version:
            return
        yield (version := older)
