"""Compares a run with what a bug report says, for a case that has no signature yet.

Nothing here guesses the failure from the report's words. It takes what the run raised or printed,
and looks for that in the report.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from lab.case.fields import Model
from lab.case.model import Case, Reported, Signature
from lab.outcome.model import Outcome
from lab.outcome.printed import without_quoted_source
from lab.outcome.quotes import line_quoting
from lab.outcome.signature import masked, signature_of
from lab.outcome.values import (
    OF_TVM,
    PROBLEM_WORD,
    Row,
    all_of,
    line_pattern,
    rows_of,
    suspect_rows,
)
from lab.python_source import decode_script

_ERROR_CLASS = re.compile(r"\b(?:[A-Z]\w*[a-z]|TVM)Error\b")
_ERROR_WORD = re.compile(r"(?i)error|exception|fail")
_COMPLAINT = re.compile(r"(?i)mismatch|fail|wrong|\bbug\b|[a-z]error|exception")
_CRASH_WORDS = r"seg\w*[ -]?fault|core[ -]?dump|\bcrash|\babort|\bSIG(?:SEGV|ABRT|FPE)|kernel die"
_CRASH = re.compile(_CRASH_WORDS, re.IGNORECASE)
_NAMES_FAILURE = re.compile(
    f"{_ERROR_CLASS.pattern}|Check failed|ERROR|error: |(?i:{_CRASH_WORDS})"
)
# The class alone says too little if it is generic, or if a renamed function raises it too.
_VAGUE_CLASSES = ("InternalError", "TVMError", "AttributeError", "ImportError", "NameError")
_LOG_NOISE = re.compile(r"\[\d\d:\d\d:\d\d\]|Warning|^\s*File \"")
_MOST_LINES, _LONGEST_LINE, _MOST_IN_SIGNATURE = 400, 1000, 24


class LinePair(Model):
    """A line of the report, beside what the run printed or raised in its place."""

    reported: str
    seen: str | None = None
    is_same: bool = False


class Comparison(Model):
    """How much of the reported failure a run shows.

    `found` is `other` if the run prints neither the reported values nor the expected ones, and
    `unknown` if the report has nothing that the run could confirm or contradict.
    """

    found: Literal["all", "some", "none", "other", "unknown"]
    lines: tuple[LinePair, ...] = ()

    @property
    def summary(self) -> str:
        """Return words that continue a sentence such as "It passed, but"."""
        same = sum(line.is_same for line in self.lines)
        if self.found == "unknown" and self.lines:
            return "it does not print the reported values, and nothing shows that its own are right"
        return {
            "all": "it shows what the report says",
            "some": f"it prints {same} of the {len(self.lines)} reported lines",
            "none": "it does not show what the report says",
            "other": "it prints neither the reported values nor the expected ones",
            "unknown": "nothing in the report can be compared with the run",
        }[self.found]


@dataclass(frozen=True)
class Match:
    """A comparison, with a signature of the reported failure if the run shows all of it."""

    comparison: Comparison
    signature: Signature | None = None


def compare_with_report(case: Case, outcome: Outcome, output: str) -> Match | None:
    """Compare a run with the case's report, or return None if the case has no `reported`."""
    reported, script = case.spec.reported, case.spec.script
    if reported is None:
        return None
    return compare(reported, outcome, output, decode_script(case.read(script), script))


def compare(reported: Reported, outcome: Outcome, output: str, script: str) -> Match:
    """Compare a run of `script` with the report that the script came from."""
    lines = without_quoted_source(output).splitlines()
    kept = lines[:_MOST_LINES] + lines[_MOST_LINES:][-_MOST_LINES:]
    printed = [line[:_LONGEST_LINE] for line in kept if not _LOG_NOISE.search(line)]
    if quoted := quoted_failure(reported, outcome):
        return quoted
    values = _compare_values(reported, list(rows_of(printed)), script)
    if values and values.signature:
        return values
    if found := _printed_error(reported, printed, script) or _unquoted(reported, outcome):
        return found
    if values:
        return values
    # A clean run contradicts a report of an error or a crash, and the script's own checks.
    names_failure = any(_NAMES_FAILURE.search(line) for line in reported.text)
    is_contradicted = outcome.kind == "ok" and (names_failure or reported.has_checks)
    return Match(Comparison(found="none" if is_contradicted else "unknown"))


def quoted_failure(reported: Reported, outcome: Outcome) -> Match | None:
    """Return a match if the report quotes the message of one of the run's failures."""
    for part in outcome.parts:
        lines = [x.strip()[:_LONGEST_LINE] for x in (part.message or "").splitlines() if x.strip()]
        for line in dict.fromkeys([str(part), *lines[1:3], *lines[3:][-1:]]) if lines else ():
            quote = line_quoting(line[:_LONGEST_LINE], (*reported.output, *reported.text))
            if quote and (signature := signature_of(part)):
                # A later line gives the cause of an error whose first line many bugs share.
                cause = {} if line == str(part) else {"message": masked(line[:200])}
                return _whole(quote, line, signature.replace(**cause))
    return None


def _whole(reported: str, seen: str, signature: Signature) -> Match:
    pair = LinePair(reported=reported, seen=seen, is_same=True)
    return Match(Comparison(found="all", lines=(pair,)), signature)


def _printed_error(reported: Reported, printed: Sequence[str], script: str) -> Match | None:
    """Return a match if the run prints an error that the report quotes, or the script's alarm."""
    for line in dict.fromkeys(map(str.strip, printed)):
        if reported.alarm and line.startswith(reported.alarm):
            return _whole(reported.alarm, line, Signature(output=masked(reported.alarm)))
        errors = [x for x in reported.text if _ERROR_CLASS.search(x) or _ERROR_WORD.search(line)]
        if line not in script and not Row(line).values and (quote := line_quoting(line, errors)):
            return _whole(quote, line, Signature(output=masked(line[:200])))
    return None


def _unquoted(reported: Reported, outcome: Outcome) -> Match | None:
    """Return a match for a failure that the report names, or that is the script's own check."""
    if not (signature := signature_of(outcome)):
        return None
    text = "\n".join(reported.text)
    if outcome.kind == "signal":
        pattern = _CRASH
    elif outcome.kind != "exception" or re.search(rf"{_ERROR_CLASS.pattern}`?: \S", text):
        return None  # The report quotes a message, and it is not this one.
    elif outcome.type == "AssertionError" and not signature.frames and reported.has_checks:
        return _whole(outcome.statement or "The script's own check", str(outcome), signature)
    elif outcome.type in _VAGUE_CLASSES or not signature.frames:
        return None
    else:
        pattern = re.compile(rf"\b{re.escape(outcome.type or '?')}\b")
    line = next((line for line in reported.text if pattern.search(line)), None)
    return _whole(line, str(outcome), signature) if line else None


def _compare_values(reported: Reported, rows: list[Row], script: str) -> Match | None:
    """Compare what the run printed with the values in the report. Return None if it has none."""
    labels = {row.words for row in rows if row.words and row.values}
    shown = list(rows_of(reported.output))
    shown += [
        x for x in rows_of(reported.text) if x.words in labels and x.values and x not in shown
    ]
    expected = list(rows_of(reported.expected))
    right = [x for x in (*rows, *shown) if x.is_reference and x.values] + expected
    # A bare value that is known to be right says nothing, wherever the reporter put it.
    shown = [x for x in shown if x.words or not any(x.has_values_of(y, True) for y in right)]
    if reported.is_random:
        shown = [row for row in shown if PROBLEM_WORD.search(row.text)]
    suspects = [x for x in suspect_rows(shown) if x.values or PROBLEM_WORD.search(x.text)]
    pairs = {row: _pair(row, rows, right, reported.is_random) for row in shown}
    if not suspects and (mentioned := next(_mentioned(reported, rows, right, script), None)):
        pairs[Row(mentioned.reported)], suspects = mentioned, [Row(mentioned.reported)]
    ours = [row for row in rows if not row.is_reference]
    if not suspects:
        is_right = any(x.values and x.has_values_of(row) for x in expected for row in ours)
        return Match(Comparison(found="none")) if is_right else None
    if all(pair.is_same for pair in pairs.values()):
        patterns = [
            line_pattern(line, reported.is_random, row.is_barely_off(right))
            for row in sorted(pairs, key=suspects.__contains__)
            for line in str(pairs[row].seen).splitlines()
        ]
        signature = Signature(output=all_of(patterns[-_MOST_IN_SIGNATURE:]))
        return Match(Comparison(found="all", lines=[pairs[row] for row in suspects]), signature)
    # Values that nothing marks as TVM's, such as an input, are printed after a fix too.
    telling = [row for row in suspects if row.is_symptom or not pairs[row].is_same]
    in_their_place = [row for row in ours if any(claim.lines_up_with(row) for claim in telling)]
    references = [] if reported.is_random else right
    # That other values are printed shows no fix, since a wrong result may differ from run to run.
    found: Literal["some", "other", "none", "unknown"] = "unknown"
    if any(pairs[row].is_same for row in telling):
        found = "some"
    elif any(_is_wrong_too(row, references) for row in in_their_place):
        found = "other"
    elif any(map(_is_complaint, telling)) or any(
        row.has_values_of(x) for row in in_their_place for x in references
    ):
        found = "none"
    return Match(Comparison(found=found, lines=[pairs[row] for row in telling]))


def _is_complaint(row: Row) -> bool:
    """Return whether a row is the script's own finding of a fault, so that its absence counts."""
    return "False" in row.values or bool(_COMPLAINT.search(" ".join(row.words)))


def _pair(claim: Row, rows: Sequence[Row], right: Sequence[Row], is_random: bool) -> LinePair:
    def is_same(row: Row) -> bool:
        if is_random:  # Only True, False, NaN and infinity mean the same on other inputs.
            claimed, seen = ({x for x in y.values if not x[-1].isdigit()} for y in (claim, row))
            return claimed == seen
        # Without labels, a value that is printed twice is a result and a reference that agree.
        twins = (x for x in alike if not x.words and x.has_values_of(row, exactly=True))
        return claim.has_values_of(row, is_exact) and len(list(islice(twins, 2))) < 2

    is_exact = claim.is_barely_off(right)
    alike = [x for x in rows if claim.lines_up_with(x) and (claim.words or not x.is_reference)]
    same = next(filter(is_same, alike), None)
    seen = same or (alike[0] if len(alike) == 1 else None)
    return LinePair(reported=claim.text, seen=seen and seen.text, is_same=bool(same))


def _mentioned(
    reported: Reported, rows: list[Row], right: list[Row], script: str
) -> Iterator[LinePair]:
    """Yield a pair for the first value from the report's sentences that the run prints."""
    ours, code = [row for row in rows if not row.is_reference], "".join(script.split())
    for text in reported.values:
        value, is_own = Row(text), "".join(text.lower().split()) in code.lower()
        if text.lower() in ("nan", "inf"):
            has_it = [x for x in rows if text.lower() in (y.lower().lstrip("-") for y in x.values)]
            seen = [] if is_own or any(x.is_reference for x in has_it) else has_it
        elif value.words:
            seen = [row for row in ours if text in row.text and not is_own]
        else:
            expected = [row for row in right if value.lines_up_with(row)]
            is_telling = not any(map(value.has_values_of, expected)) and (expected or not is_own)
            seen = [row for row in ours if value.has_values_of(row) and is_telling]
            seen = seen if len(seen) == 1 and not reported.is_random else []
        if seen:
            yield LinePair(reported=text, seen=seen[0].text, is_same=True)
            return


def _is_wrong_too(row: Row, right: Sequence[Row]) -> bool:
    """Return whether a result has other values than every reference of its size."""
    alike = [each for each in right if len(each.values) == len(row.values)]
    is_result = not row.label or OF_TVM.search(row.label)
    return bool(is_result and alike) and not any(map(row.has_values_of, alike))
