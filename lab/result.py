"""The result of running one case on one TVM, which `lab run --json` prints."""

import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from lab.case.fields import Device, Model, Verdict
from lab.case.model import Deviation, Signature
from lab.environment.constraints import BuildKind
from lab.outcome.compare import Comparison
from lab.outcome.model import Outcome, TestResult
from lab.outcome.onnx import Category
from lab.runtime.gpu import Gpu
from lab.settings import RuntimeName


class TvmFacts(Model):
    """The version and commit of the TVM that a script ran on."""

    version: str | None = None
    commit: str | None = Field(None, description="The commit of the TVM source tree that ran.")
    built_from: str | None = Field(
        None, description="The commit that the native library was compiled from."
    )


class EnvironmentFacts(Model):
    """The environment of a run. Versions are read from inside it, not copied from the pins."""

    runtime: RuntimeName
    image: str | None = Field(
        None, description="Only in results of lab 0.1.0. A run mounts its layers as volumes."
    )
    base: str | None = Field(None, description="The base image's digest, if it was pulled.")
    device: Device
    python: str | None = None
    compiler: str | None = None
    llvm: str | None = None
    cuda: str | None = None
    gpu: Gpu | None = None
    tvm: TvmFacts = Field(default_factory=TvmFacts)
    packages: dict[str, str] = {}
    toolchain: str | None = Field(
        None, description="For a source build, the name of its entry in lab's table of toolchains."
    )


class Seconds(Model):
    """How long it took to prepare the environment and to run the script, in seconds."""

    prepare: float = 0
    run: float = 0
    script: float = Field(
        0, description="The time of the reported run alone, without starting the container."
    )


class Tally(Model):
    """The number of repeated runs of a script that ended with the same verdict and failure."""

    runs: int
    verdict: Verdict
    failure: str | None = None


class VerdictChange(Model):
    """A fix or regression, found by comparing with the case's result on the nearest other TVM."""

    kind: Literal["fixed", "regressed"]
    since: str = Field(description="The older of the two TVMs. The change came after it.")
    bisect: str = Field(description="The `lab bisect` command that finds the commit.")

    def __str__(self) -> str:
        prefix = "Fixed since" if self.kind == "fixed" else "A regression after"
        return f"{prefix} TVM {self.since[:12]}"


class Result(Model):
    """The result of running one case on one TVM: the verdict, the outcome and the environment."""

    format: Literal[1] = 1
    case: str
    variant: str
    ref: str = Field(description="A fixed name for the TVM, such as a release or commit hash.")
    patch: str | None = Field(
        None, description="The SHA-256 of the patch that was applied on top of `ref`, if any."
    )
    tvm_date: datetime.date | None = Field(
        None, description="The date of the TVM's wheel upload or commit."
    )
    spec: str | None = Field(None, description="The hash that identifies the run's environment.")
    verdict: Verdict
    expected: Verdict | None = None
    reason: str | None = None
    looks_fixed: bool = Field(
        False, description="True if a case with no known fix passed on a TVM other than its own."
    )
    stand_in: bool = Field(
        False, description="True if the variant only resembles the report's own script or files."
    )
    runs: int = 0
    reproductions: int = 0
    tallies: tuple[Tally, ...] = Field((), description="How many runs ended in each way.")
    kept: tuple[str, ...] = Field((), description="The script's files that --keep saved.")
    outcome: Outcome | None = Field(None, description="Null if nothing ran.")
    tests: tuple[TestResult, ...] = Field((), description="How each test ended, if any ran.")
    signature: Signature | None = Field(
        None,
        description="The description of the reported failure that the run was matched against.",
    )
    observed: Signature | None = Field(
        None, description="A signature derived from this run's own failure."
    )
    comparison: Comparison | None = Field(
        None, description="For a case with no signature, the run beside what its report says."
    )
    category: Category | None = Field(None, description="The kind of failure, for an ONNX model.")
    operator: str | None = Field(None, description="The operator at fault, where it is known.")
    cause: str | None = Field(
        None, description="A one-line summary shared by models that fail for the same reason."
    )
    compile_seconds: float | None = Field(
        None, description="For an ONNX model, the time to import and compile it."
    )
    latency_seconds: float | None = Field(
        None, description="For an ONNX model, the median time of one inference, with its copies."
    )
    max_error: float | None = Field(
        None,
        description="For an ONNX model, the largest error of an element as a multiple of what was "
        "allowed for it. Above 1 is a wrong result.",
    )
    change: VerdictChange | None = None
    environment: EnvironmentFacts | None = None
    build: BuildKind | None = None
    deviations: tuple[Deviation, ...] = ()
    seconds: Seconds = Field(default_factory=Seconds)
    peak_memory: int | None = Field(
        None, description="The peak memory of the script's largest process, in bytes."
    )
    coverage: tuple[str, ...] = Field((), exclude=True)
    build_error: str | None = Field(None, exclude=True)  # only the first error, for a bisect
    log: str | None = None

    @property
    def tvm_name(self) -> str:
        """Return a short name for the TVM that ran, such as "0.26.0 with a patch"."""
        return self.ref[:12] + (" with a patch" if self.patch else "")

    @property
    def caveat(self) -> str | None:
        """Return why this pass does not show that the reported failure is absent, or None."""
        compared = self.comparison
        is_open = self.verdict == "passed" and compared and compared.found != "none"
        return compared.summary if compared and is_open else None

    def output(self) -> str:
        """Return everything that the reported run printed, read from its log file."""
        return Path(self.log).read_text(encoding="utf-8") if self.log else ""

    def exit_code(self, allow_skips: bool = False) -> int:
        """Return the exit code of `lab run` for this result.

        The code is 3 for an unexpected `skipped` or `unbuildable`, 1 for any other verdict that
        differs from an expected verdict, and otherwise 0. With `allow_skips`, `skipped` gives 0.
        """
        if self.verdict == self.expected or (self.verdict == "skipped" and allow_skips):
            return 0
        if self.verdict in ("skipped", "unbuildable"):
            return 3
        return 0 if self.expected is None else 1
