"""Define and validate the user's request for a bisect."""

import re
from dataclasses import dataclass

from lab import state
from lab.errors import InputError, require_count, require_type
from lab.settings import Settings
from lab.trial import Trial

MIN_CONFIDENCE, MAX_CONFIDENCE = 0.5, 0.9999


@dataclass(frozen=True)
class Request:
    """A bisect to run: the arguments of `lab bisect`."""

    # The case with its variant, pins and limits. Each probe changes only TVM or the `axis` pin.
    trial: Trial
    good: str | None
    bad: str
    axis: str = "tvm"
    metric: str | None = None
    build_failure: bool = False
    pre: bool = False
    commits: bool = False
    confidence: float = 0.99
    repeat: int = 1
    resume: bool = False
    # The command line without --good and --bad, which is shown in the report.
    command: tuple[str, ...] = ("lab", "bisect")
    no_build: bool = False  # stop before the first compile, and report the suspects

    def __post_init__(self) -> None:
        require_type("trial", self.trial, Trial)
        require_type("good", self.good, str | None)
        require_type("bad", self.bad, str)
        require_count("repeat", self.repeat)
        if not MIN_CONFIDENCE <= self.confidence <= MAX_CONFIDENCE:
            advice = f"Give a number from {MIN_CONFIDENCE} to {MAX_CONFIDENCE}."
            raise InputError(f"`confidence` is {self.confidence!r}.", advice)
        if self.trial.keep:
            raise InputError("A bisect keeps no files.", "Leave `keep` out of its trial.")
        if self.axis == "apache-tvm":
            object.__setattr__(self, "axis", "tvm")
        if self.good == "":
            raise InputError("--good is empty.", "Give a ref, or leave it out to search back.")
        if self.axis == "tvm" and self.trial.tvm:
            raise InputError(
                "--tvm fixes the TVM version, so there is nothing to bisect.",
                "Leave it out, or name another pin to bisect with --axis.",
            )
        if self.axis != "tvm" and self.commits:
            raise InputError(
                "--commits bisects TVM's commits, but --axis keeps TVM fixed.",
                "Leave one of them out.",
            )
        if self.no_build and self.axis == "tvm":
            object.__setattr__(self, "commits", True)
        if self.metric is not None and not self.good:
            raise InputError("--metric compares two ends.", "Add --good.")
        if self.metric == "":
            raise InputError("--metric is empty.", "Give time, memory or a pattern.")
        if self.metric and (self.build_failure or self.trial.signature):
            advice = "Leave out --find and --match."
            raise InputError("--metric bisects a number, and not a failure.", advice)

    def key(self, settings: Settings) -> str:
        """Return the name under which this bisect's journal is saved.

        The name hashes the request, except for options that only affect how a run is judged, such
        as the signature. It leaves out the resolved environment, because the journal stores the key
        of the spec with each run.
        """
        trial, case = self.trial, self.trial.case
        files = case.hashes | dict(case.links) | dict.fromkeys(case.folders, "")
        spec = case.spec.model_dump(exclude={"signature", "title", "description", "confirmed"})
        digest = state.digest(
            [files, spec, trial.tvm, trial.variant, trial.pins.model_dump(), trial.device],
            [self.good, self.bad, self.axis, bool(self.metric), self.build_failure],
            [settings.repo, settings.runtime, settings.timeout, settings.memory],
            *([trial.patch.hash] if trial.patch else []),
        )
        name = re.sub(r"[^\w.-]", "_", case.name)[:60]
        return f"{name}-{digest[:12]}"
