"""Decides a run's verdict: whether it shows the reported failure, another failure, or none."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from lab.case.fields import Verdict
from lab.case.model import Signature
from lab.outcome.events import in_tuner
from lab.outcome.excerpt import pattern_parts
from lab.outcome.model import Outcome, TestResult
from lab.outcome.printed import without_quoted_source
from lab.outcome.signature import mismatch
from lab.outcome.values import PROBLEM_WORD, rows_of, suspect_rows
from lab.text import counted, listed

# A script that raises one of these has not reached the code that it is meant to test.
_SETUP_ERRORS = ("AttributeError", "ImportError", "ModuleNotFoundError", "NameError")
_PASSING = ("passed", "xpassed")


@dataclass(frozen=True)
class Judgement:
    """A run's verdict, with the reason for it and the failure that decided it."""

    verdict: Verdict
    reason: str | None = None
    by: Outcome | None = None  # the member of `Outcome.parts` that decided the verdict


def judge(
    outcome: Outcome,
    output: str,
    signature: Signature | None,
    tests: Sequence[TestResult] = (),
    showing: Collection[str] = (),
) -> Judgement:
    """Return the verdict for a run by comparing its outcome and output with `signature`.

    `tests` are the results of the run's tests. `showing` names the tests that are known to show the
    failure on another TVM: the run is `passed` only if those tests ran and passed.
    """
    parts = outcome.parts
    if signature and (match := next(iter(matching_parts(outcome, output, signature)), None)):
        return Judgement("reproduced", by=match)
    failures = [part for part in parts if part.kind != "ok"]
    failure = next((part for part in failures if not _is_harmless(part, signature)), None)
    if failure:
        return _judge_other_failure(failure, output, signature)
    ending = next((part for part in parts if part.kind == "ok"), None)
    if outcome.skipped:
        return Judgement("skipped", f"No test ran: {outcome.skipped}.", ending)
    if signature and (inconclusive := _inconclusive_reason(signature, tests, showing)):
        return Judgement("skipped", inconclusive, ending)
    notes = [f"The script continued after {failure.headline}" for failure in failures[:1]]
    notes += _partial_match_note(signature, output)
    if count := len(outcome.skipped_tests):
        notes.append(f"{count} of its tests {'was' if count == 1 else 'were'} skipped.")
    return Judgement("passed", "\n".join(notes) or None, ending)


def _partial_match_note(signature: Signature | None, output: str) -> list[str]:
    """Return a one-item list with a note if the run printed only some of the signature's lines."""
    wanted = pattern_parts(signature.output) if signature and signature.output else []
    printed = without_quoted_source(output) if len(wanted) > 1 else ""
    found = [x[0] for part in wanted if (x := re.search(part, printed, re.MULTILINE))]
    # A reference's lines, and a heading, are printed after a fix too.
    rows = suspect_rows(list(rows_of(found)))
    count = sum(bool(row.values or PROBLEM_WORD.search(row.text)) for row in rows)
    if not count or len(found) == len(wanted):
        return []
    total = count + len(wanted) - len(found)
    return [f"It prints {count} of the {total} reported lines, so a part of the bug may be there."]


def matching_parts(outcome: Outcome, output: str, signature: Signature) -> list[Outcome]:
    """Return the failures of a run that match the signature.

    A signature with only an `output` pattern applies to the run as a whole, so a match returns just
    `outcome` itself.
    """
    if _is_only_output(signature):
        # Output cannot be attributed to one failure of the run.
        stopped = any(x.kind in ("timeout", "oom") and not x.origin for x in outcome.parts)
        return [] if stopped or mismatch(signature, outcome, output) else [outcome]
    # The output is searched once, and not for each part.
    if signature.output and mismatch(Signature(output=signature.output), _OK_OUTCOME, output):
        return []
    return [
        part
        for part in outcome.parts
        if _is_valid_evidence(signature, part) and not mismatch(signature, part, None)
    ]


_OK_OUTCOME = Outcome(kind="ok")


def reproducing_tests(
    outcome: Outcome, output: str, signature: Signature, tests: Sequence[TestResult]
) -> set[str]:
    """Return the IDs of the tests that show the failure in a run that reproduced it.

    If the signature matches output that belongs to no test's error, any test may have printed it,
    so all tests are returned except skipped and xfailed ones.
    """
    parts = matching_parts(outcome, output, signature)
    if signature.output and _is_only_output(signature):
        pattern = re.compile(signature.output, re.MULTILINE)
        parts = [part for part in outcome.parts if pattern.search(f"{part.type}: {part.message}")]
    named = {part.test for part in parts if part.test}
    return named or {test.id for test in tests if test.outcome not in ("skipped", "xfailed")}


def _inconclusive_reason(
    signature: Signature, tests: Sequence[TestResult], showing: Collection[str]
) -> str | None:
    """Return why a run's passing tests do not rule out the reported failure, or None if they do."""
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
        return f"The tests that show the failure did not pass here: {names}." if missing else None
    if skipped := [test.id for test in tests if test.outcome == "skipped"]:
        return (
            f"The failure did not show, but it may belong to {counted(len(skipped), 'test')} that "
            f"did not run: {listed(skipped, 3, ', ')}. Name the test that shows it, as FILE::NAME "
            "or as `test` in the signature."
        )
    return None


def _is_named(signature: Signature, test: str) -> bool:
    """Return whether `test` is the signature's test, or the parent of the signature's subtest.

    unittest reports a subtest only if it fails, so the parent's result substitutes for it.
    """
    return signature.matches_test(test) or _without_subtest(signature.test or "") == test


def _without_subtest(test: str) -> str:
    return re.sub(r"^([\w:]+) [(\[].*", r"\1", test, flags=re.DOTALL)


def _is_only_output(signature: Signature) -> bool:
    return {name for name, value in signature if value} <= {"output", "guess"}


def _is_valid_evidence(signature: Signature, part: Outcome) -> bool:
    """Return whether a signature match on `part` would prove the failure, not just resemble it."""
    if part.network:
        return bool(signature.message or signature.output)
    # For an error that a library logged, or a worker that a tuner lost, a matching type alone is
    # too little evidence.
    is_routine = part.origin is None or (part.origin != "caught" and in_tuner(part.frames))
    if part.tolerated and is_routine and not part.test:
        return bool(signature.message or signature.origin)
    return True


def _is_harmless(failure: Outcome, signature: Signature | None) -> bool:
    """Return whether a run can still pass despite `failure`, which does not match the signature."""
    if failure.origin != "caught" or signature is None:
        return failure.tolerated
    # TVM raised the reported type with a different message, which may mask the reported error.
    if failure.from_tvm and failure.type in signature.types:
        return False
    # If the report is about a crash or a hang, getting a catchable error instead is the fix.
    is_fatal = signature.kind in ("signal", "timeout", "oom") or any(
        name.startswith("SIG") for name in signature.types
    )
    return failure.tolerated or (is_fatal and failure.type not in _SETUP_ERRORS)


def _judge_other_failure(failure: Outcome, output: str, signature: Signature | None) -> Judgement:
    """Return the verdict and reason for a failure that is not the reported one."""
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
