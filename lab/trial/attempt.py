"""Executes a case's script once and judges the outcome."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from lab import state
from lab.case.model import Case
from lab.case.onnx import is_model, model_script
from lab.case.tests import entry_points, has_test_name
from lab.case.variants import needs_pytest, plain_command
from lab.errors import InputError
from lab.outcome.compare import Match, compare_with_report
from lab.outcome.events import Events
from lab.outcome.model import Outcome, TestResult
from lab.outcome.onnx import without_runner
from lab.outcome.parse import outcome_of
from lab.outcome.verdict import Judgement, judge
from lab.trial.harness import Execution, Invocation
from lab.trial.model import Setup

Executor = Callable[[Invocation], Execution]
NO_TEST_COLLECTED = 5  # pytest's exit code


@dataclass(frozen=True)
class Attempt:
    """One execution of a case's script, with its outcome and verdict."""

    execution: Execution
    outcome: Outcome  # Its main failure is the one that decided the verdict.
    judgement: Judgement
    under_pytest: bool
    match: Match | None = None  # with the case's report, if there is no signature

    @property
    def output(self) -> str:
        return self.execution.output

    @property
    def tests(self) -> tuple[TestResult, ...]:
        return self.execution.events.tests


def attempt(setup: Setup, execute: Executor, invocation: Invocation) -> Attempt:
    """Run the variant's script and judge it against the signature in `invocation`.

    The invocation's command is filled in here. A file that may contain tests runs under pytest
    first. It then also runs as a program if pytest finds nothing that it can call, or if the file's
    main block may show a failure that its tests do not.
    """
    variant = setup.variant
    case = replace(setup.case, files={**setup.case.files, **invocation.files})

    def run(under_pytest: bool) -> Attempt:
        command = plain_command(case, variant, under_pytest)[1:]
        return run_and_judge(case, execute, replace(invocation, command=command), under_pytest)

    first = run(needs_pytest(case, variant))
    if not first.under_pytest or variant.test or first.judgement.verdict == "reproduced":
        return first
    has_own_main = entry_points(variant.script, case.read(variant.script)).has_custom_main
    is_program = _has_no_tests(first) or (has_own_main and _lacks_fixture(first))
    main_may_fail = not has_test_name(variant.script) and first.judgement.verdict == "passed"
    if not (is_program or (has_own_main and (invocation.signature or main_may_fail))):
        return first
    if invocation.keep:
        state.remove_tree(invocation.keep)
    second = run(under_pytest=False)
    verdict = second.judgement.verdict
    use_second = is_program or verdict == "reproduced" or (main_may_fail and verdict != "passed")
    return second if use_second else first


def run_and_judge(
    case: Case, execute: Executor, invocation: Invocation, under_pytest: bool = False
) -> Attempt:
    """Run the invocation's command on the case, and judge how it ended."""
    # Lab's script for models handles its own caught errors and child processes, so they are not
    # counted as failures.
    is_lab_model_script = (
        is_model(case) and case.read(case.spec.script) == model_script().read_bytes()
    )
    execution = execute(replace(invocation, watch_caught=not is_lab_model_script))
    ending, events, output = execution.ending, execution.events, execution.output
    if is_lab_model_script and not under_pytest:
        ending, events = replace(ending, orphan_signals=[]), Events()
    outcome = outcome_of(ending, events, output, case, invocation.signature)
    if is_lab_model_script:
        outcome = without_runner(outcome, case.spec.script)
    match = None if invocation.signature else compare_with_report(case, outcome, output)
    signature = match.signature if match else invocation.signature
    judgement = judge(outcome, output, signature, events.tests)
    return Attempt(execution, outcome.with_primary(judgement.by), judgement, under_pytest, match)


def _has_no_tests(pytest_attempt: Attempt) -> bool:
    execution = pytest_attempt.execution
    return execution.ending.code == NO_TEST_COLLECTED and not execution.events.skip_reasons


def _lacks_fixture(pytest_attempt: Attempt) -> bool:
    """Return whether pytest mistook a function's parameter for a fixture that does not exist.

    Such a function is named like a test, but only the main block can supply its arguments.
    """
    return any(part.type == "FixtureLookupError" for part in pytest_attempt.outcome.parts)


def check_no_shadowed_package(setup: Setup, failed: Attempt) -> None:
    """Raise InputError if TVM failed to import because a file of the case shadows a package."""
    case, packages = setup.case, failed.execution.facts.get("packages", ())
    taken = {"tvm", "tvm_ffi", *sys.stdlib_module_names, *(x.replace("-", "_") for x in packages)}
    for module in sorted(taken):
        for name in (f"{module}.py", f"{module}/__init__.py"):
            if str(PurePosixPath(setup.variant.script).parent / name) in case.files:
                raise InputError(
                    f"{case.name}: its file {name} hides the package {module}, so TVM does not "
                    "import.",
                    "Rename the file.",
                )
