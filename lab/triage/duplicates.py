"""Find the stored cases and the other reports of a batch that fail in the same way as a report."""

from collections.abc import Sequence
from contextlib import suppress

from lab.case.load import CASE_FILE, read_case_file
from lab.case.lookup import known_cases
from lab.case.model import Signature
from lab.errors import InputError
from lab.outcome.describe import readable
from lab.outcome.verdict import matching_parts
from lab.report.triage.model import Triage
from lab.result import Result
from lab.settings import Settings

# A shorter pattern of output, such as a lone number, is matched by unrelated scripts.
_LEAST_OUTPUT_LENGTH = 16


def add_duplicates(triages: Sequence[Triage], settings: Settings) -> None:
    results = {x.case: x.seen_on.result for x in triages if x.seen_on and x.seen_on.result}
    own = {triage.folder.resolve() for triage in triages if triage.folder}
    stored = {}
    for name, folder in known_cases(settings).items():
        with suppress(InputError):
            if folder.resolve() not in own:
                stored[name] = read_case_file(folder / CASE_FILE)
    for triage in triages:
        if result := results.get(triage.case):
            triage.duplicates += [
                name
                for name, other in results.items()
                if name != triage.case and _fail_alike(result, other)
            ]
            triage.duplicates += [
                name
                for name, spec in stored.items()
                if not (spec.report and spec.report == triage.url)
                and _shows(result, spec.signature)
            ]


def _fail_alike(one: Result, other: Result) -> bool:
    if one.observed or other.observed:
        return _shows(one, other.observed) and _shows(other, one.observed)
    return _shows(one, other.signature) and _shows(other, one.signature)


def _shows(result: Result, signature: Signature | None) -> bool:
    """Return whether a run matches a signature that is specific enough to name one bug."""
    if signature is None or result.outcome is None:
        return False
    has_own_words = signature.message and signature.kind != "signal"
    is_specific = (
        signature.frames
        or (has_own_words and "AssertionError" not in signature.types and not signature.statement)
        or (has_own_words and "AttributeError" in signature.types)
        or len(readable(signature.output or "")) >= _LEAST_OUTPUT_LENGTH
    )
    # Two scripts reach one bug through different statements and tests.
    anywhere = signature.model_copy(update={"statement": None, "callers": (), "test": None})
    return bool(is_specific and matching_parts(result.outcome, result.output(), anywhere))
