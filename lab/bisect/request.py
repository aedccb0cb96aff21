"""What the user asked for."""

import re
from dataclasses import dataclass

from lab import state
from lab.errors import InputError, require_count, require_type
from lab.settings import Settings
from lab.trial import Trial

LEAST_CONFIDENCE, MOST_CONFIDENCE = 0.5, 0.9999


@dataclass(frozen=True)
class Request:
    """A bisect to run: the arguments of `lab bisect`."""

    # The case, its variant, pins and limits. Each probe changes one thing in it.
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
    # The command line without its ends, for the report.
    command: tuple[str, ...] = ("lab", "bisect")

    def __post_init__(self) -> None:
        require_type("trial", self.trial, Trial)
        require_type("good", self.good, str | None)
        require_type("bad", self.bad, str)
        require_count("repeat", self.repeat)
        if not LEAST_CONFIDENCE <= self.confidence <= MOST_CONFIDENCE:
            advice = f"Give a number from {LEAST_CONFIDENCE} to {MOST_CONFIDENCE}."
            raise InputError(f"`confidence` is {self.confidence!r}.", advice)
        if self.trial.keep:
            raise InputError("A bisect keeps no files.", "Leave `keep` out of its trial.")
        if self.axis == "apache-tvm":
            object.__setattr__(self, "axis", "tvm")
        if self.good == "":
            raise InputError("--good is empty.", "Give a ref, or leave it out to search back.")
        if self.axis == "tvm" and self.trial.tvm:
            raise InputError("--tvm holds TVM still.", "It needs --axis to move a pin.")
        if self.axis != "tvm" and self.commits:
            raise InputError("--commits moves TVM.", "Leave it out under --axis.")
        if self.metric is not None and not self.good:
            raise InputError("--metric compares two ends.", "Add --good.")
        if self.metric == "":
            raise InputError("--metric is empty.", "Give time, memory or a pattern.")
        if self.metric and (self.build_failure or self.trial.signature):
            advice = "Leave out --find and --match."
            raise InputError("--metric bisects a number, and not a failure.", advice)

    def key(self, settings: Settings) -> str:
        """The name of the journal: what was asked, but for what only judges a run.

        What a run stood on is in its spec, which the journal keeps with each run.
        """
        trial, case = self.trial, self.trial.case
        files = case.hashes | dict(case.links) | dict.fromkeys(case.folders, "")
        spec = case.spec.model_dump(exclude={"signature", "title", "description", "confirmed"})
        digest = state.digest(
            [files, spec, trial.tvm, trial.variant, trial.pins.model_dump(), trial.device],
            [self.good, self.bad, self.axis, bool(self.metric), self.build_failure],
            [settings.repo, settings.runtime, settings.timeout, settings.memory],
        )
        name = re.sub(r"[^\w.-]", "_", case.name)[:60]
        return f"{name}-{digest[:12]}"
