"""Provide the versions of one pin as the versions to bisect, while TVM stays fixed."""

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
from lab.environment.solve_python import compatible_wheels
from lab.errors import ConflictError, InputError, did_you_mean
from lab.settings import Settings
from lab.trial import Trial
from lab.trial.resolving import resolve_trial

# This maps each pin that is not a Python package to the conda-forge package that provides it.
_TOOLS = {
    "python": "python",
    "llvm": "llvmdev",
    "compiler": "gxx_impl_linux-64",
    "cmake": "cmake",
    "cuda": "cuda-version",
}


def between_pins(request: Request, settings: Settings, journal: Journal) -> Space | None:
    """Return the versions of the `--axis` pin between the ends, or None if the axis is TVM."""
    if (axis := request.axis) == "tvm":
        return None
    ends = [_version(end) for end in (request.good, request.bad) if end]
    tvm = journal.remember("tvm", lambda: resolve_trial(request.trial, settings).tvm.ref)
    resolved = resolve_trial(replace(request.trial, tvm=tvm), settings)
    wanted = resolved.requirements().request
    if axis in ("llvm", "cmake") and wanted.tvm_wheel:
        raise InputError(
            f"TVM {tvm} comes as a wheel, which is already built, so {axis} cannot vary.",
            f"Give a commit or a tag as --tvm, such as v{tvm}.",
        )

    def trial(version: str) -> Trial:
        pin = {axis: version} if axis in _TOOLS else {"packages": [f"{axis}=={version}"]}
        pins = request.trial.pins.overlaid(Pins.model_validate(pin))
        return replace(resolved.trial, variant=resolved.variant.name, pins=pins)

    if axis in _TOOLS:
        known = list(_tool_versions(settings, axis, ends))
    else:
        known = _package_versions(settings, request, wanted, ends)
    return versions_between(known, request.good, request.bad, trial, settings)


def _version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        advice = "Under --axis, --good and --bad are versions of the pin, and --tvm names the TVM."
        raise InputError(f"{text!r} is not a version.", advice) from None


def _package_versions(
    settings: Settings, request: Request, wanted: LockRequest, ends: list[Version]
) -> list[Version]:
    """Return the versions of the `--axis` package that have a wheel for the case's Python.

    Raise InputError if either end has no such wheel.
    """
    name = canonicalize_name(request.axis)
    files = (
        compatible_wheels(settings, name, wanted.python)
        if re.fullmatch(r"[a-z0-9-]+", name)
        else []
    )
    versions = sorted({file.version for file in files})
    if not versions:
        raise InputError(
            f"{request.axis} is not a pin, or a package with a wheel for Python {wanted.python}.",
            f"{did_you_mean(name, _TOOLS)}--axis takes {', '.join(_TOOLS)} or a package's name.",
        )
    for end in ends:
        if end not in versions:
            names = [str(version) for version in versions]
            raise InputError(
                f"{name} {end} has no wheel for Python {wanted.python}.",
                f"{did_you_mean(str(end), names)}There are wheels from {names[0]} to {names[-1]}.",
            )
    return [version for version in versions if request.pre or not version.is_prerelease]


def _tool_versions(settings: Settings, axis: str, ends: list[Version]) -> Iterator[Version]:
    """Yield a tool's conda-forge versions, from below the newer end down to the older end.

    The versions are as precise as the ends: 15 and 19 give major versions, and 3.9 gives minor
    ones.
    """
    if len(ends) < 2 or not all(re.fullmatch(r"\d+(\.\d+){0,3}", str(end)) for end in ends):
        raise InputError(
            f"--axis {axis} needs --good and --bad, as plain versions.",
            "Write them like 15, 3.11 or 10.0.1.",
        )
    digits = max(len(end.release) for end in ends)
    version, package = max(ends), _TOOLS[axis]
    while version > min(ends):
        try:
            # The `a0` suffix also excludes the pre-releases of `version` itself.
            files = solve_conda(settings, [f"{package}<{version}a0"])
        except ConflictError:
            return
        found = next(file.version for file in files if file.name == package)
        older = Version(".".join(re.findall(r"\d+", found)[:digits]))
        if older >= version:
            return
        yield (version := older)
