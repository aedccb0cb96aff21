"""One run of a case's script, and its verdict."""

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
from lab.outcome.events import Events
from lab.outcome.model import Outcome, TestResult
from lab.outcome.parse import outcome_of
from lab.outcome.verdict import Judgement, judge
from lab.trial.harness import Execution, Invocation
from lab.trial.model import Setup

Start = Callable[[Invocation], Execution]
NO_TEST_COLLECTED = 5  # pytest's exit code


@dataclass(frozen=True)
class Attempt:
    execution: Execution
    outcome: Outcome  # with the failure that decided the verdict in front
    judgement: Judgement
    under_pytest: bool

    @property
    def output(self) -> str:
        return self.execution.output

    @property
    def tests(self) -> tuple[TestResult, ...]:
        return self.execution.events.tests


def attempt(setup: Setup, start: Start, how: Invocation) -> Attempt:
    """Run the variant as `how` says, with the command filled in, and judge it by that signature.

    A file that may hold tests goes to pytest. It then also runs as a program if pytest finds
    nothing that it can call, or if the file's main block may show what its tests do not.
    """
    variant = setup.variant
    case = replace(setup.case, files={**setup.case.files, **how.files})

    def run(under_pytest: bool) -> Attempt:
        command = plain_command(case, variant, under_pytest)[1:]
        return judged(case, start, replace(how, command=command), under_pytest)

    first = run(needs_pytest(case, variant))
    if not first.under_pytest or variant.test or first.judgement.verdict == "reproduced":
        return first
    has_own_main = entry_points(variant.script, case.read(variant.script)).own_main
    is_program = _has_no_tests(first) or (has_own_main and _wants_arguments(first))
    main_may_fail = not has_test_name(variant.script) and first.judgement.verdict == "passed"
    if not (is_program or (has_own_main and (how.signature or main_may_fail))):
        return first
    if how.keep:
        state.remove_tree(how.keep)
    second = run(under_pytest=False)
    verdict = second.judgement.verdict
    counts = is_program or verdict == "reproduced" or (main_may_fail and verdict != "passed")
    return second if counts else first


def judged(case: Case, start: Start, invocation: Invocation, under_pytest: bool = False) -> Attempt:
    """Run one command on the case, and judge it."""
    # Lab's script for a model answers for what it catches and for the processes that it starts.
    is_labs_own = is_model(case) and case.read(case.spec.script) == model_script().read_bytes()
    execution = start(replace(invocation, watch_caught=not is_labs_own))
    ending, events, output = execution.ending, execution.events, execution.output
    if is_labs_own and not under_pytest:
        ending, events = replace(ending, strays=[]), Events()
    outcome = outcome_of(ending, events, output, case, invocation.signature)
    judgement = judge(outcome, output, invocation.signature, events.tests)
    return Attempt(execution, outcome.led_by(judgement.by), judgement, under_pytest)


def _has_no_tests(under_pytest: Attempt) -> bool:
    execution = under_pytest.execution
    return execution.ending.code == NO_TEST_COLLECTED and not execution.events.skip_reasons


def _wants_arguments(under_pytest: Attempt) -> bool:
    """Whether a function that is named like a test takes what only the main block can give it."""
    return any(part.type == "FixtureLookupError" for part in under_pytest.outcome.parts)


def refuse_hidden_package(setup: Setup, failed: Attempt) -> None:
    """For a TVM that did not import: raise if a file of the case hides a package from it."""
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
