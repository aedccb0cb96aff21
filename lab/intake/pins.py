"""Turns the versions that a report states into pins, or into deviations if lab cannot use them."""

import datetime
import re
import sys
from collections.abc import Collection
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from lab.case.script import imported_modules, imported_packages
from lab.intake.draft import Draft
from lab.intake.facts.script import Script
from lab.intake.facts.versions.software import PACKAGES
from lab.intake.report import Found
from lab.project import releases

# Lab's packages are built for glibc 2.28. Each distribution maps to its oldest release with that
# glibc, and to the release that is substituted for older ones.
_OLDEST_AND_SUBSTITUTE = {"ubuntu": ("18.10", "20.04"), "debian": ("10", "10")}
_USES_GPU = re.compile(
    r"""\b(?:tvm|runtime|nd)\.(?:cuda|gpu)\(|\.cuda\(\)(?<!target\.cuda\(\))"""
    r"""|(?:\bdevice|context|\.to)\s*[(=]\s*["']cuda"""
)
_TARGETS_CUDA = re.compile(
    r"""(?:(?i:target|tgt)\w*\s*=|Target\(|"kind":|(?:build|compile)\(.*,)\s*["'](?:cuda|nvidia/)"""
    r"|target\.cuda\("
)
_RUNS = re.compile(r"tvm\.(?:runtime\.)?(?:device|context)\(|create_executor\(|tune\w*\(")
_COMPILES = re.compile(r"(?<!re)\.(?:build|compile)\(")
# These module names identify their PyPI package with certainty.
_PACKAGE_OF_MODULE = {
    **{name: name for name in PACKAGES},
    "paddle": "paddlepaddle",
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "sklearn": "scikit-learn",
}
# These modules are installed with TVM, in the versions of TVM that use them.
_WITH_TVM = ("tvm", "tvm_ffi", "topi", "nnvm", "vta", "numpy", "ml_dtypes", "typing_extensions")


def add_pins(draft: Draft, stated: dict[str, Found[str]]) -> None:
    """Add pins for the toolchain, operating system and packages that the report states."""
    for name in ("python", "compiler", "llvm", "cmake", "cuda"):
        if name in stated:
            draft.pins[name] = stated[name]
    _add_system(draft, stated)
    for name in PACKAGES:
        if name in stated:
            _add_package(draft, name, stated[name])


def add_script_requirements(draft: Draft, script: Script, files: Collection[str]) -> None:
    """Add the packages and the device that the script needs, even if the report omits them."""
    modules = {name.split(".")[0] for name in imported_modules(script.text)}
    attached = {file.split("/")[0].removesuffix(".py") for file in files}
    modules -= {*sys.stdlib_module_names, *_WITH_TVM, *attached}
    for module in dict.fromkeys([*imported_packages(script.text), *sorted(modules)]):
        line_numbers = (
            n for n, x in enumerate(script.lines, 1) if re.search(rf" {module}\b", x.text)
        )
        number = next(line_numbers, None)
        if name := _PACKAGE_OF_MODULE.get(module):
            draft.packages.setdefault(name, Found(name, script.origin(number) if number else None))
        else:
            draft.missing[f"module {module}"] = (
                f"Add its package under `packages`, or copy {module}.py into the case's folder."
            )
    _add_device(draft, script)


def _add_device(draft: Draft, script: Script) -> None:
    """Ask for a GPU if the script runs on CUDA, or pin a CUDA toolkit if it only compiles."""

    def first_line_matching(pattern: re.Pattern[str]) -> int | None:
        code = (line.text.split("#")[0] for line in script.lines)
        return next((n for n, text in enumerate(code, 1) if pattern.search(text)), None)

    target = first_line_matching(_TARGETS_CUDA)
    if number := first_line_matching(_USES_GPU) or (target and first_line_matching(_RUNS)):
        draft.device = Found("gpu", script.origin(number), "the script uses a CUDA device")
    elif target and first_line_matching(_COMPILES):
        reason = "the script compiles for CUDA, which needs the toolkit but no GPU"
        toolkit = Found(_cuda_version_for(draft.pins.get("date")), script.origin(target), reason)
        draft.pins.setdefault("cuda", toolkit)
        draft.warnings.append(
            "The script compiles for CUDA and runs nothing there, so the case needs no GPU. "
            "Without a GPU, TVM cannot detect the target's properties. "
            "If you have a GPU, run with --device gpu."
        )


def _cuda_version_for(date: Found[str] | None) -> str:
    """Return the CUDA toolkit version to pin for a report with the given date.

    This is the version that TVM's wheels use. A report older than every wheel gets 12.0, the first
    version whose compiler is on conda-forge.
    """
    first_wheel = min(releases.wheel_table()["uploaded"].values())
    is_older = date and datetime.date.fromisoformat(date.value) < first_wheel
    return "12.0" if is_older else str(releases.wheel_table()["cuda"])


def _add_system(draft: Draft, stated: dict[str, Found[str]]) -> None:
    """Pin the base image to the reported Ubuntu or Debian release.

    Another operating system, or a release whose glibc is too old, is recorded as a deviation.
    """
    named = [name for name in ("ubuntu", "debian", "other-os") if name in stated]
    # Among equally certain candidates, prefer a system that lab supports.
    name = min(named, key=lambda name: bool(stated[name].doubt), default=None)
    if name is None:
        return
    found = stated[name]
    others = [stated[x] for x in named if x != name and not stated[x].doubt]
    # Ubuntu together with Windows means WSL. Together with any other system, Ubuntu may be the
    # system of a board that was only the compilation target.
    if others and not others[0].value.lower().startswith("win"):
        found = replace(found, doubt=f"the report also names {others[0].value}")
    if name == "other-os":
        reason = "Lab's environments are Debian or Ubuntu containers."
        draft.deviate(found, "os", found.value, "Linux", reason)
    else:
        tag = found.value[:5] if name == "ubuntu" else found.value.split(".")[0]
        oldest, substitute = _OLDEST_AND_SUBSTITUTE[name]
        base = f"{name}:{tag}"
        if Version(tag) < Version(oldest):
            wanted, base = base, f"{name}:{substitute}"
            reason = "Its glibc is older than 2.28, which lab's packages need."
            draft.deviate(found, "base", wanted, base, reason)
        draft.pins["base"] = replace(found, value=base)


def _add_package(draft: Draft, name: str, stated: Found[str]) -> None:
    """Add a requirement for the stated version of a package, unless the version is invalid.

    The package index has neither nightlies nor local builds such as `+cu118`, so those are recorded
    as deviations.
    """
    try:
        version = Version(stated.value)
    except InvalidVersion:
        return
    if version.is_devrelease or (version.pre and version.pre[0] == "a"):
        used, reason = (
            "the release of the case's date",
            "The package index keeps no nightly builds.",
        )
        draft.deviate(stated, name, stated.value, used, reason)
        draft.packages[name] = replace(stated, value=name)
        return
    if version.local and version.local != "cpu":
        reason = f"The package index has no builds marked +{version.local}."
        draft.deviate(stated, name, stated.value, version.public, reason)
    series = ".*" if re.fullmatch(r"\d+\.\d+", version.public) else ""
    draft.packages[name] = replace(stated, value=f"{name}=={version.public}{series}")
