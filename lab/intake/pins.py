"""What a report states becomes pins, and deviations where it cannot be had."""

import datetime
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from lab.case.model import Deviation
from lab.case.script import imported_modules, imported_packages
from lab.intake.draft import Draft
from lab.intake.facts.script import Script
from lab.intake.facts.versions.software import PACKAGES
from lab.intake.facts.versions.stated import IN_PASSING
from lab.intake.report import Found

# The full hash and the day of a commit, or None where that cannot be looked up.
CommitLookup = Callable[[str], tuple[str, datetime.date] | None]

# From this day on, the first parents of TVM's main are the commits of its branch `unity`.
_UNITY_ON_MAIN = datetime.date(2023, 4, 1)
_NEEDS_GPU = {
    "the script uses a CUDA device": re.compile(r"""tvm\.(?:cuda\(|gpu\(|device\(\s*["']cuda)"""),
    "the script compiles for CUDA; with no GPU, try --device cpu": re.compile(
        r"""(?:target\s*=|Target\()\s*["'](?:cuda|nvidia/)|tvm\.target\.cuda\("""
    ),
}
# The imports whose package is certain.
_IMPORTED_AS = {
    **{name: name for name in PACKAGES},
    "paddle": "paddlepaddle",
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "sklearn": "scikit-learn",
}
# These come with TVM, in the years that have them.
_WITH_TVM = ("tvm", "tvm_ffi", "topi", "nnvm", "vta", "numpy", "ml_dtypes", "typing_extensions")


def add_pins(
    draft: Draft,
    stated: dict[str, Found[str]],
    date: Found[datetime.date] | None,
    lookup: CommitLookup,
) -> None:
    _add_tvm(draft, stated, date, lookup)
    for name in ("python", "compiler", "llvm", "cmake", "cuda"):
        if name in stated:
            draft.pins[name] = stated[name]
    _add_system(draft, stated)
    for name in PACKAGES:
        if name in stated:
            _add_package(draft, name, stated[name])


def add_needs_of(draft: Draft, script: Script, files: Collection[str]) -> None:
    """The packages and the device that the script needs, whether or not the report says so."""
    modules = {name.split(".")[0] for name in imported_modules(script.text)}
    attached = {file.split("/")[0].removesuffix(".py") for file in files}
    modules -= {*sys.stdlib_module_names, *_WITH_TVM, *attached}
    for module in dict.fromkeys([*imported_packages(script.text), *sorted(modules)]):
        naming = (n for n, x in enumerate(script.lines, 1) if re.search(rf" {module}\b", x.text))
        number = next(naming, None)
        if name := _IMPORTED_AS.get(module):
            draft.packages.setdefault(name, Found(name, script.origin(number) if number else None))
        else:
            draft.missing[f"module {module}"] = (
                f"Add its package under `packages`, or copy {module}.py into the case's folder."
            )
    for reason, pattern in _NEEDS_GPU.items():
        for number, line in enumerate(script.lines, 1):
            if pattern.search(line.text.split("#")[0]):
                draft.device = Found("gpu", script.origin(number), reason)
                return


def _add_tvm(
    draft: Draft,
    stated: dict[str, Found[str]],
    date: Found[datetime.date] | None,
    lookup: CommitLookup,
) -> None:
    commit, version = stated.get("commit"), stated.get("tvm")
    # A version that the report lists outweighs a hash that it only mentions.
    if commit and commit.doubt == IN_PASSING and version and not version.doubt:
        commit = None
    if commit:
        known = lookup(commit.value)
        draft.pins["tvm"] = replace(commit, value=known[0]) if known else commit
        if known and not date:
            date = Found(known[1], commit.line, "the report has no date; this is its commit's")
    elif version:
        draft.pins["tvm"] = _from_version(draft, version, date)
    elif branch := stated.get("branch"):
        draft.pins["tvm"] = _from_branch(draft, branch, date)
    elif date:
        doubt = "the report names no TVM; this is main on its day"
        draft.pins["tvm"] = Found(date.value.isoformat(), date.line, doubt)
    else:
        draft.missing["tvm"] = 'Set tvm = "COMMIT" or a release under [pins], or run with --tvm.'
    if date:
        draft.pins["date"] = Found(date.value.isoformat(), date.line, date.doubt)
    else:
        draft.missing["date"] = (
            "Packages will be those of the TVM under test. For the report's own day, "
            "set date = YYYY-MM-DD under [pins]."
        )


def _from_version(
    draft: Draft, stated: Found[str], date: Found[datetime.date] | None
) -> Found[str]:
    try:
        version = Version(stated.value)
    except InvalidVersion:
        return replace(stated, doubt="no release of TVM is spelled like this")
    release = ".".join(map(str, (*version.release, 0)[:3]))
    if not version.is_devrelease:
        suffix = str(version).removeprefix(version.base_version)
        # Main calls itself 0.N.dev0 for months, and people shorten that to 0.N.
        doubt = f"{stated.value} may be any commit near it" if len(version.release) < 3 else None
        return Found(release + suffix, stated.line, stated.doubt or doubt)
    reason = "The report names no commit, and this version stands for months of them."
    if date:
        return _main_on(draft, stated, date.value, reason)
    return _instead(draft, stated, release, f"{release}, the release that it led to", reason)


def _from_branch(draft: Draft, stated: Found[str], date: Found[datetime.date] | None) -> Found[str]:
    if not date or date.value < _UNITY_ON_MAIN:
        return replace(stated, doubt="it is a branch, and has moved since")
    return _main_on(draft, stated, date.value, "Main's history follows that branch.")


def _main_on(draft: Draft, stated: Found[str], day: datetime.date, reason: str) -> Found[str]:
    return _instead(draft, stated, day.isoformat(), f"main on {day}, the report's day", reason)


def _instead(draft: Draft, stated: Found[str], ref: str, used: str, reason: str) -> Found[str]:
    """`ref` in place of a TVM that is no one commit, recorded as a deviation."""
    draft.deviate(Deviation(pin="tvm", wanted=stated.value, used=used, reason=reason), stated)
    return Found(ref, stated.line, f"{stated.value} names no commit")


def _add_system(draft: Draft, stated: dict[str, Found[str]]) -> None:
    named = [name for name in ("ubuntu", "debian", "other-os") if name in stated]
    # Of equally sure ones, lab's own comes first.
    name = min(named, key=lambda name: bool(stated[name].doubt), default=None)
    if name is None:
        return
    found = stated[name]
    others = [stated[x] for x in named if x != name and not stated[x].doubt]
    # Ubuntu beside Windows is WSL. Beside another system, it may be a board that was only a target.
    if others and not others[0].value.lower().startswith("win"):
        found = replace(found, doubt=f"the report also names {others[0].value}")
    if name == "other-os":
        reason = "Lab's environments are Debian or Ubuntu containers."
        draft.deviate(Deviation(pin="os", wanted=found.value, used="Linux", reason=reason), found)
    else:
        tag = found.value[:5] if name == "ubuntu" else found.value.split(".")[0]
        draft.pins["base"] = replace(found, value=f"{name}:{tag}")


def _add_package(draft: Draft, name: str, stated: Found[str]) -> None:
    try:
        version = Version(stated.value)
    except InvalidVersion:
        return
    if version.is_devrelease or (version.pre and version.pre[0] == "a"):
        used, reason = "the release of the case's date", "The index keeps no nightly builds."
        draft.deviate(Deviation(pin=name, wanted=stated.value, used=used, reason=reason), stated)
        draft.packages[name] = replace(stated, value=name)
        return
    if version.local and version.local != "cpu":
        reason = f"The index has no builds marked +{version.local}."
        deviation = Deviation(pin=name, wanted=stated.value, used=version.public, reason=reason)
        draft.deviate(deviation, stated)
    series = ".*" if re.fullmatch(r"\d+\.\d+", version.public) else ""
    draft.packages[name] = replace(stated, value=f"{name}=={version.public}{series}")
