"""Define the report of a bisect as plain data, with the wording that all its formats share."""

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
    # The commit that a release's wheel was built from, according to the wheel.
    built_from: str | None = None

    @property
    def label(self) -> str:
        return self.version or abbreviate(self.commit or "")

    def to_json(self) -> dict[str, Any]:
        return {"version": self.version, "commit": self.commit, "subject": self.subject}


@dataclass(frozen=True)
class Suspect:
    """A commit that is probably the culprit, according to evidence that is not yet confirmed."""

    point: Point
    # `ranked`: by the code that it changes, untested. `undone` or `applied`: its Python alone makes
    # the change. `quick`: quick builds of it and its parent behave differently.
    evidence: Literal["ranked", "undone", "applied", "quick"]
    detail: str = ""  # the evidence in a sentence

    def to_json(self) -> dict[str, Any]:
        point = self.point
        named = {"commit": point.commit, "subject": point.subject}
        return {**named, "evidence": self.evidence, "detail": self.detail}


@dataclass(frozen=True)
class Step:
    """One row of a bisect's report: all runs of one commit or version with one kind of build."""

    ref: str
    verdict: str
    build: str | None
    seconds: float
    runs: int
    reproductions: int
    # How the ref was built and run, such as "release" or "quick, coverage".
    way: str = ""
    # For a hint, the other commit whose native library this ref's Python code ran on.
    library: str | None = None
    # Why the ref could not be tested or, with --metric, what was measured.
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
    """The medians of a bisected metric before and after the change, with their significance."""

    name: str
    before: float
    after: float
    rounds: int
    p_value: float


@dataclass(frozen=True)
class BisectReport:
    """The result of a bisect: its answer, the steps that led to it, and the command to repeat it.

    `before` and `after` are the tested versions on either side of the change, in history order.
    `status` is `found` if they are adjacent, `range` if the change is one of `candidates`, and
    `no-change` if the ends did not behave as given. `reason` explains the last two.
    """

    case: str
    axis: str
    status: Literal["found", "range", "no-change"]
    looking_for: Literal["regression", "fix"]
    confidence: float
    before: Point
    after: Point
    command: str
    # A short description of the failure at the bad end.
    failure: str = ""
    reason: str | None = None
    notes: Sequence[str] = ()
    candidates: Sequence[Point] = ()
    files: Sequence[str] = ()
    steps: Sequence[Step] = ()
    hints: Sequence[Step] = ()
    # The paths of refs that were searched, each oldest first: the main path, and then one for each
    # merged branch that the search entered.
    lines: Sequence[Sequence[str]] = ()
    # The version of each part of the environment before and after the change.
    environments: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    deviations: Sequence[str] = ()
    metric: Growth | None = None
    # The repository's URL if it is on GitHub, for links to commits and pull requests.
    web: str | None = None
    # The lines of output that show the failure, with their context.
    output: str = ""
    # The signature that a run had to match to count as a reproduction.
    signature: Signature | None = None
    variant: str | None = None
    suspects: Sequence[Suspect] = ()  # likeliest first
    # Whether this is a provisional report, saved while the likeliest suspect is being confirmed.
    is_likely: bool = False
    # The environment variables that must be set before running `command`, which omits their values
    # because they are private.
    needs_env: Sequence[str] = ()

    @property
    def compare(self) -> str | None:
        """The URL of GitHub's comparison of `before` and `after`.

        It is None if a single commit was found, if no change was found, or if the repository's URL
        or either commit is unknown.
        """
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
        cost = f"{counted(builds, 'build')} and {counted(runs, 'run')}"
        return (
            f"Confidence {confidence:g}%. " * bool(confidence)
            + f"{cost} in {format_duration(seconds)}."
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
    """Shorten a full commit hash to 10 characters. Any other ref is returned unchanged."""
    return ref[:10] if len(ref) == 40 else ref


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
