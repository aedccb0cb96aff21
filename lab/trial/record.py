"""The stored results of `lab run`, and what is news in a fresh one.

A result's file name holds what is searched for, so that no search has to open files.
"""

import os
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lab import state
from lab.case.lookup import remember_last
from lab.case.model import DEFAULT_VARIANT, Case, Signature
from lab.case.variants import ResolvedVariant, variant_of
from lab.result import Result, VerdictChange
from lab.settings import Settings
from lab.text import redact
from lab.trial.run import NEVER_SEEN
from lab.trial.spec import Trial

_OPPOSITE = {"passed": "reproduced", "reproduced": "passed"}


@dataclass(frozen=True)
class _Entry:
    path: Path
    subject: str
    verdict: str
    day: str  # of the TVM, not of the run


def store(settings: Settings, trial: Trial, result: Result) -> Result:
    """Save `result`, and return it with how it differs from the runs before it."""
    subject = _subject(trial, result)
    if NEVER_SEEN in (result.reason or "") and _was_seen(settings, trial.case, result):
        reason = (result.reason or "").replace(NEVER_SEEN, "").strip() or None
        result = result.replace(looks_fixed=True, reason=reason)
    result = result.replace(change=_change(settings, trial, result, subject))
    name = f"{time.time_ns()}_{subject}_{result.verdict}_{result.tvm_date}.json"
    state.write_atomic(
        _folder(settings, trial.case, result.variant) / name, result.model_dump_json()
    )
    remember_last(settings, trial.case)
    return result


def last_verdict(settings: Settings, case: Case) -> str | None:
    """Of the case itself: a port or a stand-in says nothing about the report."""
    return next((entry.verdict for entry in _entries(settings, case, DEFAULT_VARIANT)), None)


def signature_now(settings: Settings, case: Case, variant: ResolvedVariant) -> Signature | None:
    """The variant's signature, which is no longer a guess once a stored run has matched it."""
    if not variant.signature or not variant.signature.guess:
        return variant.signature
    sure = variant.signature.replace(guess=False)
    return sure if _has_matched(settings, case, variant.name, sure) else variant.signature


def _has_matched(settings: Settings, case: Case, variant: str, signature: Signature) -> bool:
    entries = (e for e in _entries(settings, case, variant) if e.verdict == "reproduced")
    matched = ((state.read_json(entry.path) or {}).get("signature") for entry in entries)
    return signature.model_dump(mode="json") | {"guess": False} in matched


def _was_seen(settings: Settings, case: Case, result: Result) -> bool:
    variants, signature = {DEFAULT_VARIANT, result.variant}, result.signature
    return bool(signature and any(_has_matched(settings, case, x, signature) for x in variants))


def target_of(case: Case) -> str:
    """What to type for this case."""
    target = case.name if case.bundled else os.path.relpath(case.path)
    return f"{target}::{case.spec.test}" if "::" in case.name else target


def _folder(settings: Settings, case: Case, variant: str) -> Path:
    place = None if case.bundled else case.path
    name = f"{case.name[:80].replace('/', '_')}-{state.digest(place)[:8]}"
    return settings.home / "results" / name / variant


def _subject(trial: Trial, result: Result) -> str:
    """Runs compare only if TVM alone differs."""
    variant = variant_of(trial.case, result.variant)
    asked = (
        variant.pins.overlaid(trial.pins),
        trial.signature or variant.signature,
        trial.device or variant.device,
    )
    # Only what is set is added, since the first results were stored without these.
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
    """Newest first."""
    folder = _folder(settings, case, variant)
    for name in sorted(os.listdir(folder) if folder.is_dir() else (), reverse=True):
        parts = name.removesuffix(".json").split("_")
        if len(parts) == 4 and name.endswith(".json"):
            yield _Entry(folder / name, *parts[1:])


def _change(settings: Settings, trial: Trial, result: Result, subject: str) -> VerdictChange | None:
    if result.verdict not in _OPPOSITE:
        return None
    earlier = [
        entry
        for entry in _entries(settings, trial.case, result.variant)
        if entry.subject == subject and entry.verdict in _OPPOSITE
        if entry.day <= str(result.tvm_date)
    ]
    came_back = result.verdict == "reproduced" and result.expected == "passed" and not trial.expect
    flipped = bool(earlier) and earlier[0].verdict != result.verdict
    # The passing of a case whose fix is on record is no news.
    if not (result.looks_fixed or came_back or (flipped and result.verdict != result.expected)):
        return None
    refs = (
        (state.read_json(entry.path) or {}).get("ref")
        for entry in earlier
        if entry.verdict != result.verdict
    )
    since = next(filter(None, refs), None) or _on_record(trial, result, came_back)
    if since is None or since == result.ref:
        return None
    good, bad = (result.ref, since) if result.verdict == "passed" else (since, result.ref)
    command = ["lab", "bisect", target_of(trial.case), "--good", good, "--bad", bad]
    return VerdictChange(
        kind="fixed" if result.verdict == "passed" else "regressed",
        since=since,
        bisect=shlex.join(command + _flags(settings, trial, result)),
    )


def _on_record(trial: Trial, result: Result, came_back: bool) -> str | None:
    fix = trial.case.spec.fix
    if came_back and fix:
        return (
            (fix.release or fix.commit) if result.build == "wheel" else (fix.commit or fix.release)
        )
    return variant_of(trial.case, result.variant).pins.tvm if result.looks_fixed else None


def _flags(settings: Settings, trial: Trial, result: Result) -> list[str]:
    pins = trial.pins
    given = {
        "--variant": None if result.variant == DEFAULT_VARIANT else result.variant,
        "--python": pins.python,
        "--llvm": pins.llvm,
        "--cuda": pins.cuda,
        "--device": trial.device,
        "--match": trial.signature.output if trial.signature else None,
        "--repo": settings.repo and redact(settings.repo),
    }
    pairs = [*given.items(), *(("--with", spec) for spec in pins.packages)]
    return [*(word for flag, value in pairs if value for word in (flag, value)), *trial.case.flags]
