"""What an outcome means."""

from dataclasses import dataclass

from lab.case.fields import Verdict
from lab.case.model import Signature
from lab.outcome.model import Outcome
from lab.outcome.signature import mismatch

# A script that meets one of these has not reached what it is there to try.
_NEVER_TRIED = ("AttributeError", "ImportError", "ModuleNotFoundError", "NameError")


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str | None = None
    by: Outcome | None = None  # the one of the outcome's parts that decided it


def judge(outcome: Outcome, output: str, signature: Signature | None) -> Judgement:
    parts = outcome.parts
    for part in parts:
        if (
            signature
            and _may_be(signature, part, outcome)
            and mismatch(signature, part, output) is None
        ):
            return Judgement("reproduced", by=part)
    failures = [part for part in parts if part.kind != "ok"]
    failure = next((part for part in failures if not _is_expected(part, signature)), None)
    if failure:
        return _failed(failure, output, signature)
    ending = next((part for part in parts if part.kind == "ok"), None)
    if outcome.skipped:
        return Judgement("skipped", f"No test ran: {outcome.skipped}.", ending)
    if signature and signature.test and any(map(signature.names_test, outcome.skipped_tests)):
        return Judgement("skipped", f"The test {signature.test} was skipped.", ending)
    notes = [f"It went on after {failure.headline}" for failure in failures[:1]]
    if count := len(outcome.skipped_tests):
        notes.append(f"{count} of its tests {'was' if count == 1 else 'were'} skipped.")
    return Judgement("passed", "\n".join(notes) or None, ending)


def _may_be(signature: Signature, part: Outcome, outcome: Outcome) -> bool:
    """Whether a match with this part would show the reported failure, and not only resemble it."""
    if {name for name, value in signature if value} <= {"output", "guess"}:
        # What was printed belongs to the whole run.
        return not any(x.kind in ("timeout", "oom") and not x.origin for x in outcome.parts)
    if part.network:
        return bool(signature.message or signature.output)
    if part.tolerated and part.origin != "caught" and not part.test:
        return bool(signature.message or signature.origin)
    return True


def _is_expected(failure: Outcome, signature: Signature | None) -> bool:
    if failure.origin != "caught" or signature is None:
        return failure.tolerated
    if signature.origin == "caught" or failure.type in signature.types:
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
