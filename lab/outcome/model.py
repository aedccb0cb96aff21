"""What happened in one run."""

import re
from typing import Literal

from lab.case.fields import Model, Origin, OutcomeKind, added

_TVM_PYTHON = re.compile(r"(tvm|tvm_ffi|topi)/.*\.py")
_TEST_HELPER = re.compile(r"/(testing|pytest_plugin)(/|\.py)")
_PLUMBING = re.compile(
    r"^tvm_ffi[/.]|^tvm/_?ffi/|^tvm/(base|error)\.py"
    r"|tvm::ffi::|TVMFFI|TVMFuncCall|LogFatal|LogMessage|Backtrace"
)


TestEnding = Literal["passed", "failed", "error", "skipped", "xfailed", "xpassed"]


class TestResult(Model):
    """How one test ended, in pytest's words."""

    id: str  # as in Class::test_name[1]
    outcome: TestEnding


class Frame(Model):
    function: str  # without parameters; `libtvm.so+0x1a2b` where a library has no names
    file: str | None = None  # from the package or the case's folder on; or a library
    line: int | None = None
    native: bool = False

    @property
    def in_tvm(self) -> bool:
        if self.native:
            return "tvm" in (self.file or "") or self.function.startswith(("tvm::", "TVM"))
        is_helper = _TEST_HELPER.search(self.file or "") or self.function.startswith("assert_")
        return bool(_TVM_PYTHON.fullmatch(self.file or "")) and not is_helper

    @property
    def is_plumbing(self) -> bool:
        """Every call or error passes through these, so they say nothing about which bug it is."""
        return bool(_PLUMBING.search(self.function if self.native else self.file or ""))

    @property
    def named(self) -> bool:
        return "+0x" not in self.function


class Outcome(Model):
    kind: OutcomeKind
    exit_code: int | None = None
    signal: str | None = None
    type: str | None = None  # the exception's class or the signal's name
    message: str | None = None
    frames: tuple[Frame, ...] = ()  # outermost first
    statement: str | None = None  # the script's statement that was running
    callers: tuple[str, ...] = ()  # its statements that led there, outermost first
    test: str | None = None  # the test that was running, as in Class::test_name[1]
    origin: Origin | None = None  # set if the main thread never saw it, or caught it
    tolerated: bool = False  # the script or TVM expects it, as a tuner expects to lose workers
    at_exit: bool = added(False, "The script had finished, and the process died as Python exited.")
    from_tvm: bool = added(False, "It was caught, and had come out of TVM.")
    others: tuple["Outcome", ...] = ()  # the run's other failures; a signature may match any
    skipped: str | None = None  # why, if it has tests and none of them ran
    skipped_tests: tuple[str, ...] = ()
    network: str | None = None  # the address that it wanted, if it failed for want of a network
    missing_file: str | None = None  # a local file that it failed to open, and was not given

    @property
    def parts(self) -> tuple["Outcome", ...]:
        """Every failure of the run, and its own ending."""
        return (self, *self.others)

    def led_by(self, part: "Outcome | None") -> "Outcome":
        """The same run, with one of its parts in front."""
        if part is None or part is self:
            return self
        alone = self.replace(others=(), skipped=None, skipped_tests=())
        others = (alone, *(other for other in self.others if other is not part))
        return part.replace(
            exit_code=self.exit_code,
            skipped=self.skipped,
            skipped_tests=self.skipped_tests,
            others=others,
        )

    @property
    def headline(self) -> str:
        """The failure in a line, with where it was."""
        places = {"thread": "in a thread", "worker": "in a child process", "caught": "caught"}
        exiting = "as Python exited, after the script had finished" if self.at_exit else None
        where = (self.origin and places[self.origin], self.test and f"in {self.test}", exiting)
        return f"{self} ({', '.join(filter(None, where))})" if any(where) else str(self)

    @property
    def in_tvm_import(self) -> bool:
        """Whether it was `import tvm` itself that failed."""
        return self.kind in ("exception", "signal") and any(
            frame.file == "tvm/__init__.py" and frame.function == "<module>"
            for frame in self.frames
        )

    def __str__(self) -> str:
        first = next(iter((self.message or "").strip().splitlines()), "")
        if self.kind in ("exception", "signal"):
            return f"{self.type}: {first}" if first else str(self.type)
        if self.kind == "exit":
            return f"exit code {self.exit_code}"
        return first or self.kind
