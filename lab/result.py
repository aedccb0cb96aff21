"""What one trial gave. Its JSON is that of `lab run --json`."""

import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from lab.case.fields import Device, Model, Verdict
from lab.case.model import Deviation, Signature
from lab.environment.constraints import BuildKind
from lab.outcome.model import Outcome, TestResult
from lab.outcome.triage import Category
from lab.runtime.gpu import Gpu
from lab.settings import RuntimeName


class TvmFacts(Model):
    version: str | None = None
    commit: str | None = Field(None, description="The tree that ran.")
    built_from: str | None = Field(None, description="The commit whose library it used.")


class EnvironmentFacts(Model):
    """Read from inside the environment, and not copied from the pins."""

    runtime: RuntimeName
    image: str | None = None
    base: str | None = Field(None, description="The base image's digest, if it was pulled.")
    device: Device
    python: str | None = None
    compiler: str | None = None
    llvm: str | None = None
    cuda: str | None = None
    gpu: Gpu | None = None
    tvm: TvmFacts = Field(default_factory=TvmFacts)
    packages: dict[str, str] = {}
    toolchain: str | None = Field(None, description="The table's row, for a source build.")


class Seconds(Model):
    prepare: float = 0
    run: float = 0
    script: float = Field(0, description="The reported run alone, without the container's start.")


class Tally(Model):
    """The runs of a repeated trial that ended in one way."""

    runs: int
    verdict: Verdict
    failure: str | None = None


class VerdictChange(Model):
    """The verdict differs from that of the same case on the nearest other TVM."""

    kind: Literal["fixed", "regressed"]
    since: str = Field(description="The older TVM of the two. The change came after it.")
    bisect: str = Field(description="The command that finds the commit.")

    def __str__(self) -> str:
        words = "Fixed since" if self.kind == "fixed" else "A regression after"
        return f"{words} TVM {self.since[:12]}"


class Result(Model):
    format: Literal[1] = 1
    case: str
    variant: str
    ref: str = Field(description="The TVM, by a name that does not move.")
    tvm_date: datetime.date | None = Field(None, description="The day of its upload or its commit.")
    spec: str | None = Field(None, description="The key of the environment that it ran in.")
    verdict: Verdict
    expected: Verdict | None = None
    reason: str | None = None
    looks_fixed: bool = Field(False, description="A case with no known fix passed on another TVM.")
    stand_in: bool = Field(False, description="The variant only resembles the report.")
    runs: int = 0
    reproductions: int = 0
    tallies: tuple[Tally, ...] = Field((), description="The ways in which the runs ended.")
    kept: tuple[str, ...] = Field((), description="The files that --keep brought back.")
    outcome: Outcome | None = Field(None, description="Null if nothing ran.")
    tests: tuple[TestResult, ...] = Field((), description="How each test ended, if any ran.")
    signature: Signature | None = Field(None, description="The one that the run was judged by.")
    observed: Signature | None = Field(None, description="The one taken from the outcome.")
    category: Category | None = Field(None, description="The kind of a model's failure.")
    operator: str | None = Field(None, description="The operator at fault, where it is known.")
    cause: str | None = Field(None, description="The same for models that fail for one reason.")
    change: VerdictChange | None = None
    environment: EnvironmentFacts | None = None
    build: BuildKind | None = None
    deviations: tuple[Deviation, ...] = ()
    seconds: Seconds = Field(default_factory=Seconds)
    peak_memory: int | None = Field(None, description="Bytes, of the script's largest process.")
    coverage: tuple[str, ...] = Field((), exclude=True)
    build_error: str | None = Field(None, exclude=True)  # the first one alone, for a bisect
    log: str | None = None

    def output(self) -> str:
        """All that the reported run printed."""
        return Path(self.log).read_text(encoding="utf-8") if self.log else ""

    def exit_code(self, allow_skips: bool = False) -> int:
        if self.verdict == self.expected or (self.verdict == "skipped" and allow_skips):
            return 0
        if self.verdict in ("skipped", "unbuildable"):
            return 3
        return 0 if self.expected is None else 1
