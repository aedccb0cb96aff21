"""From a result as it was judged to one that anybody may read."""

import re
import time
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from lab import state
from lab.case.model import Case, Signature
from lab.case.private import Secrets, secrets_of
from lab.outcome.model import Outcome
from lab.outcome.signature import signature_of
from lab.result import Result
from lab.settings import Settings


@dataclass(frozen=True)
class RawResult:
    """A result and the script's output, with any private value that the script printed."""

    result: Result  # It has no log yet.
    output: str = ""
    output_cut: bool = False
    under_pytest: bool = False


def publish(raw: RawResult, case: Case, settings: Settings) -> Result:
    """Take the private values out of the result and its output, and write that as its log."""
    result, secrets = raw.result, secrets_of(case)
    if result.outcome is None:
        return result

    def hide(text: str | None) -> str | None:
        return text and secrets.hide(text)

    outcome = hide_in_outcome(result.outcome, secrets)
    return result.replace(
        reason=hide(result.reason),
        tallies=[way.replace(failure=hide(way.failure)) for way in result.tallies],
        outcome=outcome,
        tests=[test.replace(id=secrets.hide(test.id)) for test in result.tests],
        signature=result.signature and hide_in_signature(result.signature, secrets),
        observed=public_signature(result.outcome, secrets),
        cause=hide(result.cause),
        log=str(_write_log(settings, result.case, secrets.hide(raw.output))),
    )


def with_own_name(raw: RawResult, case: Case) -> RawResult:
    """A bare script runs as repro.py. Its frames get the name that its author knows it by."""
    script, name = case.spec.script, case.path.name

    def renamed(outcome: Outcome) -> Outcome:
        frames = [x.replace(file=name) if x.file == script else x for x in outcome.frames]
        return outcome.replace(frames=frames, others=list(map(renamed, outcome.others)))

    if not (raw.result.outcome and name.endswith(".py") and case.path.is_file()) or "/" in script:
        return raw
    return replace(raw, result=raw.result.replace(outcome=renamed(raw.result.outcome)))


def public_signature(outcome: Outcome, secrets: Secrets) -> Signature | None:
    """The signature of a failure, with no private value in it."""
    signature = signature_of(hide_in_outcome(outcome, secrets).replace(test=outcome.test))
    return signature and hide_in_signature(signature, secrets)


def hide_in_outcome(outcome: Outcome, secrets: Secrets) -> Outcome:
    def hide(text: str | None) -> str | None:
        return text and secrets.hide(text)

    return outcome.replace(
        message=hide(outcome.message),
        test=hide(outcome.test),
        skipped=hide(outcome.skipped),
        skipped_tests=secrets.hide_each(outcome.skipped_tests),
        network=hide(outcome.network),
        missing_file=hide(outcome.missing_file),
        others=[hide_in_outcome(other, secrets) for other in outcome.others],
    )


def hide_in_signature(signature: Signature, secrets: Secrets) -> Signature:
    """A signature that matches the same failure, with any text in place of a private value."""
    test = signature.test
    if test and secrets.hide(test) != test:
        test = test.partition("[")[0]  # which stands for all of its parameters
    return signature.replace(
        message=signature.message and secrets.hide_in_pattern(signature.message),
        output=signature.output and secrets.hide_in_pattern(signature.output),
        test=test,
    )


def _write_log(settings: Settings, case: str, output: str) -> Path:
    """Each run gets a file of its own, which nothing overwrites."""
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    name = re.sub(r"[^\w.-]", "_", case)[:80]
    path = settings.home / "logs" / name / f"{stamp}-{uuid.uuid4().hex[:6]}.log"
    state.write_atomic(path, output)
    return path
