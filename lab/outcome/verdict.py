"""What an outcome means: whether it is the reported failure, another one, or none."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from lab.case.fields import Verdict
from lab.case.model import Signature
from lab.outcome.events import in_tuner
from lab.outcome.excerpt import pattern_parts
from lab.outcome.model import Outcome, TestResult
from lab.outcome.printed import without_echoes
from lab.outcome.signature import mismatch
from lab.text import counted, listed

# A script that meets one of these has not reached what it is there to try.
_NEVER_TRIED = ("AttributeError", "ImportError", "ModuleNotFoundError", "NameError")
_PASSING = ("passed", "xpassed")


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str | None = None
    by: Outcome | None = None  # the one of the outcome's parts that decided it


def judge(
    outcome: Outcome,
    output: str,
    signature: Signature | None,
    tests: Sequence[TestResult] = (),
    showing: Collection[str] = (),
) -> Judgement:
    """Give a run its verdict.

    `tests` are those of the run. `showing` names the tests that are known to show the failure on
    another TVM: the run is `passed` only if they ran and passed.
    """
    parts = outcome.parts
    if signature and (match := next(iter(matching_parts(outcome, output, signature)), None)):
        return Judgement("reproduced", by=match)
    failures = [part for part in parts if part.kind != "ok"]
    failure = next((part for part in failures if not _is_harmless(part, signature)), None)
    if failure:
        return _failed(failure, output, signature)
    ending = next((part for part in parts if part.kind == "ok"), None)
    if outcome.skipped:
        return Judgement("skipped", f"No test ran: {outcome.skipped}.", ending)
    if signature and (doubt := _untested(signature, tests, showing)):
        return Judgement("skipped", doubt, ending)
    notes = [f"It went on after {failure.headline}" for failure in failures[:1]]
    notes += _partly_printed(signature, output)
    if count := len(outcome.skipped_tests):
        notes.append(f"{count} of its tests {'was' if count == 1 else 'were'} skipped.")
    return Judgement("passed", "\n".join(notes) or None, ending)


def _partly_printed(signature: Signature | None, output: str) -> list[str]:
    """A note, if the signature wants several lines and the run printed some of them."""
    wanted = pattern_parts(signature.output) if signature and signature.output else []
    printed = without_echoes(output) if len(wanted) > 1 else ""
    found = sum(bool(re.search(part, printed, re.MULTILINE)) for part in wanted)
    if not 0 < found < len(wanted):
        return []
    return [
        f"It prints {found} of the {len(wanted)} reported lines, so a part of the bug may be there."
    ]


def matching_parts(outcome: Outcome, output: str, signature: Signature) -> list[Outcome]:
    """The failures of a run that fit the signature. If it is only of output, the first alone."""
    if _is_only_output(signature):
        # What was printed belongs to the whole run.
        stopped = any(x.kind in ("timeout", "oom") and not x.origin for x in outcome.parts)
        return [] if stopped or mismatch(signature, outcome, output) else [outcome]
    # The output is searched once, and not for each part.
    if signature.output and mismatch(Signature(output=signature.output), _ENDED_WELL, output):
        return []
    return [
        part
        for part in outcome.parts
        if _may_be(signature, part) and not mismatch(signature, part, None)
    ]


_ENDED_WELL = Outcome(kind="ok")


def showing_tests(
    outcome: Outcome, output: str, signature: Signature, tests: Sequence[TestResult]
) -> set[str]:
    """The tests that show the failure in a run that reproduced it.

    Where the signature is of output that no test's error accounts for, any test that did not skip
    may have printed it.
    """
    parts = matching_parts(outcome, output, signature)
    if signature.output and _is_only_output(signature):
        pattern = re.compile(signature.output, re.MULTILINE)
        parts = [part for part in outcome.parts if pattern.search(f"{part.type}: {part.message}")]
    named = {part.test for part in parts if part.test}
    return named or {test.id for test in tests if test.outcome not in ("skipped", "xfailed")}


def _untested(
    signature: Signature, tests: Sequence[TestResult], showing: Collection[str]
) -> str | None:
    """Why the tests that passed say nothing of the reported failure. None if they do."""
    if signature.test:
        endings = {test.outcome for test in tests if _is_named(signature, test.id)}
        if endings and endings <= set(_PASSING):
            return None
        if "xfailed" in endings:
            return f"The test {signature.test} fails in another way, and is marked to fail."
        return f"The test {signature.test} {'was skipped' if endings else 'did not run'}."
    if showing:
        passed = {test.id for test in tests if test.outcome in _PASSING}
        missing = sorted(x for x in showing if not {x, _without_subtest(x)} & passed)
        names = listed(missing, 3, ", ")
        return f"What shows the failure did not run and pass here: {names}." if missing else None
    if skipped := [test.id for test in tests if test.outcome == "skipped"]:
        return (
            f"The failure did not show, but it may belong to {counted(len(skipped), 'test')} that "
            f"did not run: {listed(skipped, 3, ', ')}. Name the test that shows it, as FILE::NAME "
            "or as `test` in the signature."
        )
    return None


def _is_named(signature: Signature, test: str) -> bool:
    """unittest reports a subtest only if it fails, so its test has to answer for it."""
    return signature.names_test(test) or _without_subtest(signature.test or "") == test


def _without_subtest(test: str) -> str:
    return re.sub(r"^([\w:]+) [(\[].*", r"\1", test, flags=re.DOTALL)


def _is_only_output(signature: Signature) -> bool:
    return {name for name, value in signature if value} <= {"output", "guess"}


def _may_be(signature: Signature, part: Outcome) -> bool:
    """Whether a match with this part would show the reported failure, and not only resemble it."""
    if part.network:
        return bool(signature.message or signature.output)
    # A library has logged it, or a tuner has lost a worker: the type alone is too little to go by.
    is_routine = part.origin is None or (part.origin != "caught" and in_tuner(part.frames))
    if part.tolerated and is_routine and not part.test:
        return bool(signature.message or signature.origin)
    return True


def _is_harmless(failure: Outcome, signature: Signature | None) -> bool:
    """Whether a run that has this failure, and does not fit the signature, may still pass."""
    if failure.origin != "caught" or signature is None:
        return failure.tolerated
    # TVM raised the reported type of error in other words, which may hide the reported one.
    if failure.from_tvm and failure.type in signature.types:
        return False
    # Where the report is of a crash or a hang, an error that can be caught is the cure.
    is_fatal = signature.kind in ("signal", "timeout", "oom") or any(
        name.startswith("SIG") for name in signature.types
    )
    return failure.tolerated or (is_fatal and failure.type not in _NEVER_TRIED)


def _failed(failure: Outcome, output: str, signature: Signature | None) -> Judgement:
    if failure.network:
        reason = (
            f"It tried to reach {failure.network}, and a run has no network. That is no failure "
            "of TVM. Download the file, and give it to the script with --file."
        )
    elif failure.missing_file:
        absolute = " Open it by a relative path." * failure.missing_file.startswith("/")
        reason = (
            f"It needs the file {failure.missing_file}, which it was not given. That is no "
            f"failure of TVM. Add it with --file, or put it in the case's folder.{absolute}"
        )
    elif failure.in_tvm_import:
        return Judgement("unbuildable", f"TVM does not import: {failure}", failure)
    elif signature is None:
        reason = "There is no signature to compare with."
    else:
        differs = mismatch(signature, failure, output) or "the run did not end by itself"
        reason = f"Not the reported failure: {differs}."
    return Judgement("failed", reason, failure)
