"""The data model for how one run of a script ended."""

import re
from typing import Literal

from lab.case.fields import Model, Origin, OutcomeKind, optional_field

_TVM_PYTHON = re.compile(r"(tvm|tvm_ffi|topi)/.*\.py")
_TEST_HELPER = re.compile(r"/(testing|pytest_plugin)(/|\.py)")
_PLUMBING = re.compile(
    r"^tvm_ffi[/.]|^tvm/_?ffi/|^tvm/(base|error)\.py"
    r"|tvm::ffi::|TVMFFI|TVMFuncCall|LogFatal|LogMessage|Backtrace"
)


TestEnding = Literal["passed", "failed", "error", "skipped", "xfailed", "xpassed"]


class TestResult(Model):
    """How one test ended, using pytest's names for the outcomes."""

    id: str  # as in Class::test_name[1]
    outcome: TestEnding


class Frame(Model):
    """One frame of a Python or native (C++) stack."""

    function: str  # without parameters; `libtvm.so+0x1a2b` where a library has no symbols
    file: str | None = None  # relative to the packages' or the case's folder; or a library's name
    line: int | None = None
    native: bool = False

    @property
    def in_tvm(self) -> bool:
        """Return whether the frame is in TVM's own code, not counting its Python test helpers."""
        if self.native:
            return "tvm" in (self.file or "") or self.function.startswith(("tvm::", "TVM"))
        is_helper = _TEST_HELPER.search(self.file or "") or self.function.startswith("assert_")
        return bool(_TVM_PYTHON.fullmatch(self.file or "")) and not is_helper

    @property
    def is_plumbing(self) -> bool:
        """Return whether the frame is in TVM's FFI or error-reporting code.

        Every call or error passes through that code, so such a frame does not identify a bug.
        """
        return bool(_PLUMBING.search(self.function if self.native else self.file or ""))

    @property
    def named(self) -> bool:
        """Return whether the function's name is known, rather than only its offset in a library."""
        return "+0x" not in self.function


class Outcome(Model):
    """How one run of a script ended, or one of the failures that occurred during the run.

    A run can fail several times, in tests, threads or child processes. The outcome describes the
    most relevant failure, and `others` lists the rest.
    """

    kind: OutcomeKind
    exit_code: int | None = None
    signal: str | None = None
    type: str | None = None  # the exception's class or the signal's name
    message: str | None = None
    frames: tuple[Frame, ...] = ()  # outermost first
    statement: str | None = None  # the script's statement that was running
    callers: tuple[str, ...] = ()  # the script's statements that led there, outermost first
    test: str | None = None  # the test that was running, as in Class::test_name[1]
    origin: Origin | None = None  # set for a failure in a thread or worker, or a caught one
    # Whether the script or TVM expects this failure, as a tuner expects workers to die.
    tolerated: bool = False
    at_exit: bool = optional_field(
        False, "The process died during Python's shutdown, after the script ended."
    )
    from_tvm: bool = optional_field(False, "The script caught this error, and it came from TVM.")
    others: tuple["Outcome", ...] = ()  # the run's other failures; a signature may match any
    skipped: str | None = None  # the reason why no test ran, if the script has tests
    skipped_tests: tuple[str, ...] = ()
    network: str | None = None  # the unreachable address, if lack of a network caused the failure
    missing_file: str | None = None  # a local file that the script needed and was not given

    @property
    def parts(self) -> tuple["Outcome", ...]:
        """Return this outcome followed by the run's other failures."""
        return (self, *self.others)

    def with_primary(self, part: "Outcome | None") -> "Outcome":
        """Return this run's outcome with `part` as the main failure and the rest in `others`."""
        if part is None or part is self:
            return self
        without_others = self.replace(others=(), skipped=None, skipped_tests=())
        others = (without_others, *(other for other in self.others if other is not part))
        return part.replace(
            exit_code=self.exit_code,
            skipped=self.skipped,
            skipped_tests=self.skipped_tests,
            others=others,
        )

    @property
    def headline(self) -> str:
        """Return a one-line summary of the failure, with the test, thread or process it was in."""
        places = {"thread": "in a thread", "worker": "in a child process", "caught": "caught"}
        exiting = "as Python exited, after the script had finished" if self.at_exit else None
        where = (self.origin and places[self.origin], self.test and f"in {self.test}", exiting)
        return f"{self} ({', '.join(filter(None, where))})" if any(where) else str(self)

    @property
    def in_tvm_import(self) -> bool:
        """Return whether the failure occurred during `import tvm`."""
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
