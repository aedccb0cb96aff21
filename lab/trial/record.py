"""Stores the results of `lab run`, and detects fixes and regressions by comparing with them.

A result's file name contains the fields that are searched for, so that a search does not have to
open every file.
"""

import datetime
import os
import re
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, cmp_to_key
from pathlib import Path
from typing import Any

from lab import state
from lab.case.lookup import save_last_run
from lab.case.model import DEFAULT_VARIANT, Case, Signature
from lab.case.variants import ResolvedVariant, variant_of
from lab.project.order import DatedRef, is_older
from lab.result import Result, VerdictChange
from lab.settings import Settings
from lab.text import redact
from lab.trial.model import Trial
from lab.trial.running import NEVER_SEEN

_COMPARABLE_VERDICTS = ("passed", "reproduced")
_MAX_COMPARED = 12


@dataclass(frozen=True)
class _Entry:
    """A stored result, described by its file name. The file is read only on demand."""

    path: Path
    comparison_key: str
    verdict: str
    day: datetime.date | None  # the date of the TVM, not of the run

    @cached_property
    def document(self) -> dict[str, Any]:
        return state.read_json(self.path) or {}

    @property
    def tvm(self) -> DatedRef:
        return DatedRef(str(self.document.get("ref", "")), self.day)


def store(settings: Settings, trial: Trial, result: Result) -> Result:
    """Save `result`, and return it with any fix or regression relative to runs on other TVMs.

    A run on a patched TVM says nothing about any release or commit, and is not saved.
    """
    if result.patch:
        return result
    comparison_key = _comparison_key(trial, result)
    if result.caveat:  # Such a pass shows no fix, so it is compared with no other result.
        comparison_key = state.digest(comparison_key, "not conclusive")[:10]
    if NEVER_SEEN in (result.reason or "") and (
        seen := _tvms_that_reproduced(settings, trial.case, result)
    ):
        reason = (result.reason or "").replace(NEVER_SEEN, "").strip() or None
        this = DatedRef(result.ref, result.tvm_date)
        looks_fixed = any(is_older(settings, tvm, this, trial.tvm) for tvm in seen)
        result = result.replace(looks_fixed=looks_fixed, reason=reason)
    result = result.replace(change=_verdict_change(settings, trial, result, comparison_key))
    name = f"{time.time_ns()}_{comparison_key}_{result.verdict}_{result.tvm_date}.json"
    state.write_atomic(
        _folder(settings, trial.case, result.variant) / name, result.model_dump_json()
    )
    save_last_run(settings, trial.case)
    return result


def last_verdict(settings: Settings, case: Case) -> str | None:
    """Return the latest stored verdict of the case itself, or None if it has never run.

    Other variants are ignored, because a port or a stand-in is not evidence about the report.
    """
    return next((entry.verdict for entry in _entries(settings, case, DEFAULT_VARIANT)), None)


def current_signature(settings: Settings, case: Case, variant: ResolvedVariant) -> Signature | None:
    """Return the variant's signature, with `guess` cleared if a stored run has matched it."""
    if not variant.signature or not variant.signature.guess:
        return variant.signature
    confirmed = variant.signature.replace(guess=False)
    return (
        confirmed
        if any(_tvms_matching(settings, case, variant.name, confirmed))
        else variant.signature
    )


def _tvms_matching(
    settings: Settings, case: Case, variant: str, signature: Signature
) -> Iterator[DatedRef]:
    """Yield the TVM of each stored run that matched this signature."""
    wanted = signature.model_dump(mode="json") | {"guess": False}
    for entry in _entries(settings, case, variant):
        if entry.verdict == "reproduced" and entry.document.get("signature") == wanted:
            yield entry.tvm


def _tvms_that_reproduced(settings: Settings, case: Case, result: Result) -> set[DatedRef]:
    variants, signature = {DEFAULT_VARIANT, result.variant}, result.signature
    return {
        tvm for x in variants if signature for tvm in _tvms_matching(settings, case, x, signature)
    }


def target_of(case: Case) -> str:
    """Return the command-line argument that refers to this case."""
    target = case.name if case.bundled else os.path.relpath(case.path)
    return f"{target}::{case.spec.test}" if "::" in case.name else target


def _folder(settings: Settings, case: Case, variant: str) -> Path:
    place = None if case.bundled else case.path
    name = f"{case.name[:80].replace('/', '_')}-{state.digest(place)[:8]}"
    return settings.home / "results" / name / variant


def _comparison_key(trial: Trial, result: Result) -> str:
    """Return a hash of the trial's inputs other than TVM.

    Only runs with equal hashes are compared.
    """
    variant = variant_of(trial.case, result.variant)
    asked = (
        variant.pins.overlaid(trial.pins),
        trial.signature or variant.signature,
        trial.device or variant.device,
    )
    # These inputs are hashed only if any is set, so that results stored without them keep their
    # key.
    signature = asked[1].model_dump(include={"test", "origin", "callers"}) if asked[1] else {}
    modules = {x: trial.case.read(x) for x in trial.case.files if x.endswith(".py")}
    is_project = len(modules) > 1 and not trial.case.path.is_dir()
    more = (
        signature,
        variant.test,
        variant.arguments,
        variant.env,
        trial.case.flags,
        is_project and modules,
    )
    extras = [more] if any(more) else []
    return state.digest(trial.case.read(variant.script), result.variant, asked, *extras)[:10]


def _entries(settings: Settings, case: Case, variant: str) -> Iterator[_Entry]:
    """Yield the stored results of one variant of a case, newest first."""
    folder = _folder(settings, case, variant)
    for name in sorted(os.listdir(folder) if folder.is_dir() else (), reverse=True):
        if found := re.fullmatch(r"\d+_(\w+)_([a-z]+)_(?:None|(\d{4}-\d\d-\d\d))\.json", name):
            day = datetime.date.fromisoformat(found[3]) if found[3] else None
            yield _Entry(folder / name, found[1], found[2], day)


def _verdict_change(
    settings: Settings, trial: Trial, result: Result, comparison_key: str
) -> VerdictChange | None:
    """Return the fix or regression that `result` shows relative to other TVMs, or None.

    Which of the two it is depends on the order of the TVMs in history, not on the order of the
    runs.
    """
    if result.verdict not in _COMPARABLE_VERDICTS:
        return None
    this, passed = DatedRef(result.ref, result.tvm_date), result.verdict == "passed"
    entries = [
        entry
        for entry in _entries(settings, trial.case, result.variant)
        if entry.comparison_key == comparison_key and entry.verdict in _COMPARABLE_VERDICTS
    ]
    older, newer, repeats = _neighbours(settings, trial, entries, this)
    has_regressed = not passed and result.expected == "passed" and not trial.expect
    # A verdict is not worth reporting if the case expects it or this TVM gave it before.
    is_unexpected = result.verdict != result.expected and result.verdict not in repeats
    differing = [entry.tvm.ref for entry in older if entry.verdict != result.verdict]
    if result.looks_fixed or has_regressed:
        since = next(iter(differing), None) or _older_tvm_from_case(trial, result, has_regressed)
        old, new, is_fix = since, result.ref, passed
    elif is_unexpected and older and older[0].verdict != result.verdict:
        old, new, is_fix = differing[0], result.ref, passed
    elif is_unexpected and newer and newer[0].verdict != result.verdict:
        old, new, is_fix = result.ref, newer[0].tvm.ref, not passed
    else:
        return None
    if old is None or old == new:
        return None
    good, bad = (new, old) if is_fix else (old, new)
    command = ["lab", "bisect", target_of(trial.case), "--good", good, "--bad", bad]
    return VerdictChange(
        kind="fixed" if is_fix else "regressed",
        since=old,
        bisect=shlex.join(command + _bisect_flags(settings, trial, result)),
    )


def _neighbours(
    settings: Settings, trial: Trial, entries: list[_Entry], this: DatedRef
) -> tuple[list[_Entry], list[_Entry], set[str]]:
    """Return the latest stored runs on TVMs older than `this`, on newer ones, and its own verdict.

    Both lists have the nearest TVM first. The set contains the previous verdict on `this`, and is
    empty if there is none.
    """

    def distance(entry: _Entry) -> int:
        return abs((entry.day - this.day).days) if entry.day and this.day else 0

    def order(one: _Entry, other: _Entry) -> int:
        return -1 if is_older(settings, one.tvm, other.tvm, trial.tvm) else 1

    # For each verdict, only the results nearest by date are opened. The sort is stable, so later
    # runs stay in front.
    nearest = sorted(entries, key=distance)
    near = {
        e
        for v in _COMPARABLE_VERDICTS
        for e in [x for x in nearest if x.verdict == v][:_MAX_COMPARED]
    }
    latest = {entry.tvm.ref: entry for entry in reversed(entries) if entry in near}
    own = latest.pop(this.ref, None)
    older = [x for x in latest.values() if is_older(settings, x.tvm, this, trial.tvm)]
    newer = [x for x in latest.values() if is_older(settings, this, x.tvm, trial.tvm)]
    older.sort(key=cmp_to_key(order), reverse=True)
    newer.sort(key=cmp_to_key(order))
    return older, newer, {own.verdict} if own else set()


def _older_tvm_from_case(trial: Trial, result: Result, has_regressed: bool) -> str | None:
    """Return the older TVM to compare with according to `case.toml`, or None.

    That is the recorded fix for a regression, and the pinned TVM for an apparent fix.
    """
    fix = trial.case.spec.fix
    if has_regressed and fix:
        return (
            (fix.release or fix.commit) if result.build == "wheel" else (fix.commit or fix.release)
        )
    return variant_of(trial.case, result.variant).pins.tvm if result.looks_fixed else None


def _bisect_flags(settings: Settings, trial: Trial, result: Result) -> list[str]:
    """Return the options that make `lab bisect` use the same settings as this trial."""
    pins = trial.pins
    given = {
        "--variant": None if result.variant == DEFAULT_VARIANT else result.variant,
        "--python": pins.python,
        "--llvm": pins.llvm,
        "--cuda": pins.cuda,
        "--device": trial.device,
        "--match": result.signature.output if trial.signature and result.signature else None,
        "--repo": settings.repo and redact(settings.repo),
    }
    pairs = [*given.items(), *(("--with", spec) for spec in pins.packages)]
    return [*(word for flag, value in pairs if value for word in (flag, value)), *trial.case.flags]
