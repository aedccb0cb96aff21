"""Everything that a bisect reports, as plain data, and the words that all its forms share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from lab.case.model import Signature
from lab.state import FORMAT
from lab.text import counted


@dataclass(frozen=True)
class Point:
    """A release, a commit, or a version of the pin that is bisected."""

    version: str | None = None
    commit: str | None = None
    subject: str | None = None
    author: str | None = None
    date: str | None = None
    pull_request: int | None = None
    # The commit that a release's wheel says it was built from.
    built_from: str | None = None

    @property
    def label(self) -> str:
        return self.version or abbreviate(self.commit or "")

    def to_json(self) -> dict[str, Any]:
        return {"version": self.version, "commit": self.commit, "subject": self.subject}


@dataclass(frozen=True)
class Suspect:
    """A commit that something short of proof points to."""

    point: Point
    evidence: Literal["quick"]

    def to_json(self) -> dict[str, Any]:
        point = self.point
        return {"commit": point.commit, "subject": point.subject, "evidence": self.evidence}


@dataclass(frozen=True)
class Step:
    """All the runs of one ref, built one way."""

    ref: str
    verdict: str
    build: str | None
    seconds: float
    runs: int
    reproductions: int
    # How it differs from a plain probe, such as "release build".
    way: str = ""
    # Set for a hint: the commit whose library ran under this ref's Python.
    library: str | None = None
    # Why it is untestable, or what was measured.
    detail: str = ""

    def to_json(self) -> dict[str, Any]:
        return {
            "ref": self.ref,
            "verdict": self.verdict,
            "build": self.build,
            "runs": self.runs,
            "reproductions": self.reproductions,
            "seconds": round(self.seconds, 2),
        }


@dataclass(frozen=True)
class Growth:
    """The medians of a metric at `before` and `after`."""

    name: str
    before: float
    after: float
    rounds: int
    p_value: float


@dataclass(frozen=True)
class BisectReport:
    case: str
    axis: str
    status: Literal["found", "range", "no-change"]
    looking_for: Literal["regression", "fix"]
    confidence: float
    before: Point
    after: Point
    command: str
    # The failure as the bad end showed it, in a line.
    failure: str = ""
    reason: str | None = None
    notes: Sequence[str] = ()
    candidates: Sequence[Point] = ()
    files: Sequence[str] = ()
    steps: Sequence[Step] = ()
    hints: Sequence[Step] = ()
    # The refs searched, oldest first: the main line, then one for each merge that was entered.
    lines: Sequence[Sequence[str]] = ()
    # For each part of the environment, what was there before and after.
    environments: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    deviations: Sequence[str] = ()
    metric: Growth | None = None
    # Where commits and pull requests can be read, if the repository is on GitHub.
    web: str | None = None
    # The lines of output that show the failure, with their context.
    output: str = ""
    # What counted as the failure.
    signature: Signature | None = None
    variant: str | None = None
    suspects: Sequence[Suspect] = ()  # likeliest first
    # Whether this is what is saved on the way, while the likeliest suspect is still being proved.
    is_likely: bool = False
    # The variables that `command` takes from the shell, since their values are private.
    needs_env: Sequence[str] = ()

    @property
    def compare(self) -> str | None:
        """Where all that lies between the two bounds can be read."""
        if self.status == "no-change" or (self.status == "found" and self.after.commit):
            return None
        old, new = (point.commit or point.built_from for point in (self.before, self.after))
        return f"{self.web}/compare/{old}...{new}" if self.web and old and new else None

    @property
    def differences(self) -> dict[str, tuple[str, str]]:
        return {name: pair for name, pair in self.environments.items() if pair[0] != pair[1]}

    @property
    def headline(self) -> str:
        name = "TVM" if self.axis == "tvm" else self.axis
        before, after = self.before.label, self.after.label
        if self.is_likely:
            return f"The {self.looking_for} likely came with commit {self.suspects[0].point.label}"
        if self.status == "no-change":
            return f"No {self.looking_for} can be shown between {name} {before} and {after}"
        if self.status == "range":
            return f"The {self.looking_for} is after {name} {before}, at {after} at the latest"
        if self.after.version:
            return f"The {self.looking_for} came between {name} {before} and {after}"
        return f"The {self.looking_for} came with {name} commit {after}"

    @property
    def summary(self) -> str:
        builds = sum(step.build in ("full", "incremental") for step in (*self.steps, *self.hints))
        runs = sum(step.runs for step in (*self.steps, *self.hints))
        seconds = sum(step.seconds for step in (*self.steps, *self.hints))
        # Rounded down, so that 99.99% never reads as certainty.
        confidence = math.floor(self.confidence * 1000) / 10
        return (
            f"Confidence {confidence:g}%. "
            f"{counted(builds, 'build')} and {counted(runs, 'run')} in {duration(seconds)}."
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "case": self.case,
            "axis": self.axis,
            "status": self.status,
            "looking_for": self.looking_for,
            "reason": self.reason,
            "confidence": self.confidence,
            "compare": self.compare,
            "before": self.before.to_json(),
            "after": self.after.to_json(),
            "candidates": [point.to_json() for point in self.candidates],
            "suspects": [suspect.to_json() for suspect in self.suspects],
            "steps": [step.to_json() for step in self.steps],
            "hints": [{**hint.to_json(), "library": hint.library} for hint in self.hints],
            "metric": vars(self.metric) if self.metric else None,
            "notes": list(self.notes),
            "failure": self.failure or None,
            "differences": {name: list(pair) for name, pair in self.differences.items()},
            "deviations": list(self.deviations),
        }


def abbreviate(ref: str) -> str:
    return ref[:10] if len(ref) == 40 else ref


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
