"""Chooses a signature from the parts of a report that have a fixed shape.

Those are tracebacks, crashes and output that were pasted, and plain words for a crash, a hang or a
lack of memory. Anything else is left for lab/outcome/compare.py, once the script has run.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from lab.case.model import Signature
from lab.intake.facts.failure import crashes, error_text, exceptions
from lab.intake.facts.failure.passages import Passage, passages, script_comments
from lab.intake.facts.failure.pasted_output import from_pasted_output
from lab.intake.facts.failure.prints import Prints
from lab.intake.facts.script import Script
from lab.intake.report import Found, Line, Report
from lab.outcome.values import PROBLEM_WORD

_EXHAUSTION_OR_SEGFAULT = re.compile(
    r"(?i)memory ?error|bad_alloc|out of memory|time(?:d )?out|recursion|ion fault"
)
_QUOTATION = re.compile(r'"[^"]{25,}"')
_NAMES_ERROR = re.compile(r"[a-z]Error\b|TVMError|Check failed")
_SHOULD_REJECT = re.compile(
    r"(?i)\b(?:should|must|expect\w*)\b (?:not (?:pass|be accepted|compile)"
    r"|(?:(?!not?\b|without\b)\w+ ){0,4}(?:raise|throw|reject|fail|error|exception))"
)
_WAS_ACCEPTED = re.compile(
    r"(?i)\b(?:passes|accept(?:s|ed)|silently|succe(?:eds|ssfully))\b"
    r"|\b(?:no|without(?: any)?) (?:error|exception)"
    r"|(?:not|n't) (?:reject|check|raise|throw|report)"
)
_Candidates = Iterator[Found[Signature] | None]
_DOUBT = "read from the report, and not yet seen in a run"


def find_signature(report: Report, script: Script | None) -> Found[Signature] | None:
    """Return a signature for the failure that a report shows, or None if it shows none.

    The opening post is searched before the reporter's replies. The signature is marked as a guess.
    """
    script_lines = script.lines if script and not script.attached else []
    every = passages(report, {line.number for line in script_lines if not report.is_notebook})
    prints = Prints(script.text if script else "")
    notes = script_comments(script) if script and script_lines else []
    title = report.title
    titles = [Line(title.line.number, title.value)] if title and title.line else []
    for reply in (False, True):
        post = [each for each in every if each.reply == reply]
        candidates = filter(None, _candidates(post, notes, titles, prints))
        found = next(candidates, None)
        if found and _is_vague(found.value):
            # A title that quotes the message says more, and a run will be compared with it.
            otherwise = None if any(map(_quotes_message, titles)) else found
            found = next(
                (x for x in candidates if x.value.kind == "exception" and x.value.message),
                otherwise,
            )
        if found:
            signature = _as_output_if_caught(found.value, post, prints)
            return Found(signature.replace(guess=True), found.line, _DOUBT)
    return None


def _candidates(
    post: list[Passage], notes: list[Passage], titles: list[Line], script: Prints
) -> _Candidates:
    """Yield the possible signatures of the failure, the most reliable first."""
    shown = sorted((x for x in post if x.role != "expected"), key=lambda x: x.role != "actual")
    skipped, matches_print = {line.number for line in titles}, script.matches_print
    shown = [replace(x, lines=[y for y in x.lines if y.number not in skipped]) for x in shown]
    pasted = [[x for x in p.lines if not matches_print(x.text)] for p in shown if p.is_pasted]
    prose = [line for each in shown if not each.is_pasted for line in each.lines]
    # Words in a long quotation are someone else's, and about another program.
    words = [Line(x.number, _QUOTATION.sub("", x.text)) for x in (*prose, *titles)]
    # If the title describes a hang or a crash, a pasted exception comes from a different run.
    if not any(_EXHAUSTION_OR_SEGFAULT.search(line.text) for line in chain(titles, *pasted)):
        yield crashes.from_hang_or_oom(titles) and crashes.from_hang_or_oom(words)
    if crashes.from_signal(titles):
        yield from (crashes.from_signal(lines, True) for lines in pasted)
    for lines in pasted:
        yield exceptions.from_traceback(lines, True, script) or crashes.from_signal(lines, True)
    yield from map(error_text.from_fragment, pasted)
    yield from map(error_text.from_log_line, pasted)
    # In a report without code fences, the traceback is scattered through the prose.
    if any("Traceback" in x.text for x in prose) or not any(x.text[0] == "`" for x in prose):
        yield exceptions.from_traceback(list(map(_strip_backtick, prose)), False, script)
    output = from_pasted_output(post, script)
    if output and output.line and PROBLEM_WORD.search(output.line.text):
        yield output
    yield crashes.from_signal(titles) and crashes.from_signal(words)
    # Beside an error that a sentence names, pasted lines may only be the script's progress.
    names_error = any(_NAMES_ERROR.search(line.text) for line in words)
    if script.is_silent and not names_error:
        yield crashes.from_signal(words) or crashes.from_hang_or_oom([*words, *chain(*pasted)])
    actual = {x.number for each in shown if each.role == "actual" for x in each.lines}
    told = [line for line in words if line.number in actual]
    yield crashes.from_signal(told) or crashes.from_hang_or_oom(told)
    yield from (exceptions.from_cut_traceback(lines, script) for lines in (*pasted, prose))
    yield None if names_error else output
    # People also paste a traceback into the script, or under the template's heading "Expected".
    for each in (*notes, *post):
        if any("Traceback" in line.text for line in each.lines):
            yield exceptions.from_traceback(each.lines, each.is_pasted, script)
    yield from (error_text.from_fragment(x.lines) for x in notes if x.role != "expected")
    yield _wrongly_accepted([x for each in post if not each.is_pasted for x in each.lines], script)


def _is_vague(signature: Signature) -> bool:
    """Return whether a signature names an exception by nothing but a class, or a generic one."""
    is_specific = not set(signature.types) <= set(exceptions.GENERIC_CLASSES)
    is_placed = is_specific and (signature.frames or signature.statement)
    return signature.kind == "exception" and not (
        signature.message or signature.output or is_placed
    )


def _quotes_message(title: Line) -> bool:
    return bool(re.search(r"(?:Error|failed): \S", title.text))


def _wrongly_accepted(lines: list[Line], script: Prints) -> Found[Signature] | None:
    """Return a signature for a clean exit if the report says that TVM accepts an invalid program.

    Such a run raises and prints nothing that could be compared with the report.
    """
    wanted = next((line for line in lines if _SHOULD_REJECT.search(line.text)), None)
    if wanted is None or script.asserts or script.catches or script.is_partial:
        return None
    is_accepted = any(_WAS_ACCEPTED.search(line.text) for line in lines)
    return Found(Signature(kind="ok", output="^"), wanted) if is_accepted else None


def _strip_backtick(line: Line) -> Line:
    """Strip the unpaired backtick from a line that starts or ends a multi-line code span."""
    is_odd = line.text.count("`") % 2
    return Line(line.number, line.text.strip("`")) if is_odd else line


def _as_output_if_caught(signature: Signature, post: list[Passage], script: Prints) -> Signature:
    """Turn an exception signature into an output signature if the script may catch the exception.

    If the script catches and prints the error, a run shows only the message. A report that contains
    traceback frames keeps its signature unchanged.
    """
    has_frames = any('.py", line' in line.text for each in post for line in each.lines)
    may_catch = script.catches or "import traceback" in script.source
    if signature.kind != "exception" or not signature.message or has_frames or not may_catch:
        return signature
    later = rf"[\s\S]*?{signature.output}" if signature.output else ""
    return Signature(output=signature.message + later)
