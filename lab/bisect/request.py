"""What the user asked for."""

import re
from dataclasses import dataclass

from lab import state
from lab.errors import InputError
from lab.settings import Settings
from lab.trial import Trial


@dataclass(frozen=True)
class Request:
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
        on_tvm = self.axis == "tvm"
        refusals = (
            (self.good == "", "--good is empty.", "Give a ref, or leave it out to search back."),
            (on_tvm and self.trial.tvm, "--tvm holds TVM still.", "It needs --axis to move a pin."),
            (self.commits and not on_tvm, "--commits moves TVM.", "Leave it out under --axis."),
            (
                self.metric is not None and not self.good,
                "--metric compares two ends.",
                "Add --good.",
            ),
            (self.metric == "", "--metric is empty.", "Give time, memory or a pattern."),
            (
                self.metric and (self.build_failure or self.trial.signature),
                "--metric bisects a number, and not a failure.",
                "Leave out --find and --match.",
            ),
        )
        for refused, message, advice in refusals:
            if refused:
                raise InputError(message, advice)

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
