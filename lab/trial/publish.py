"""Makes a result safe to share by hiding its private values, and writes its log."""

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
    """A result and the script's output, which may both still contain private values."""

    result: Result  # Its log has not been written yet.
    output: str = ""
    output_cut: bool = False
    under_pytest: bool = False


def publish(raw: RawResult, case: Case, settings: Settings) -> Result:
    """Return the result with private values hidden, and write the redacted output as its log."""
    result, secrets = raw.result, secrets_of(case)
    if result.outcome is None:
        return result

    def hide(text: str | None) -> str | None:
        return text and secrets.hide(text)

    outcome, compared = hide_in_outcome(result.outcome, secrets), result.comparison
    return result.replace(
        reason=hide(result.reason),
        tallies=[tally.replace(failure=hide(tally.failure)) for tally in result.tallies],
        outcome=outcome,
        tests=[test.replace(id=secrets.hide(test.id)) for test in result.tests],
        signature=result.signature and hide_in_signature(result.signature, secrets),
        observed=public_signature(result.outcome, secrets),
        cause=hide(result.cause),
        comparison=compared
        and compared.replace(lines=[x.replace(seen=hide(x.seen)) for x in compared.lines]),
        log=str(_write_log(settings, result.case, secrets.hide(raw.output))),
    )


def with_original_script_name(raw: RawResult, case: Case) -> RawResult:
    """Rename `repro.py` in a result's frames to the bare script's real file name.

    A bare script runs as `repro.py`, a name that its author would not recognise.
    """
    script, name = case.spec.script, case.path.name

    def renamed(outcome: Outcome) -> Outcome:
        frames = [x.replace(file=name) if x.file == script else x for x in outcome.frames]
        return outcome.replace(frames=frames, others=list(map(renamed, outcome.others)))

    if not (raw.result.outcome and name.endswith(".py") and case.path.is_file()) or "/" in script:
        return raw
    return replace(raw, result=raw.result.replace(outcome=renamed(raw.result.outcome)))


def public_signature(outcome: Outcome, secrets: Secrets) -> Signature | None:
    """Derive the signature of a failure, with private values replaced by wildcards."""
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
    """Return a copy of `signature` in which each private value is replaced by a wildcard."""
    test = signature.test
    if test and secrets.hide(test) != test:
        test = test.partition("[")[0]  # Without parameters, the name matches every parametrisation.
    return signature.replace(
        message=signature.message and secrets.hide_in_pattern(signature.message),
        output=signature.output and secrets.hide_in_pattern(signature.output),
        test=test,
    )


def _write_log(settings: Settings, case: str, output: str) -> Path:
    """Write a run's output to a new, uniquely named log file, and return its path."""
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    name = re.sub(r"[^\w.-]", "_", case)[:80]
    path = settings.home / "logs" / name / f"{stamp}-{uuid.uuid4().hex[:6]}.log"
    state.write_atomic(path, output)
    return path
