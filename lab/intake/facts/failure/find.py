"""Which of the things that a report shows or tells is its failure."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from lab.case.model import Signature
from lab.intake.facts.failure import crashes, exceptions, told
from lab.intake.facts.failure.passages import Passage, passages, remarks
from lab.intake.facts.failure.patterns import affirmed, pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.facts.failure.wrong_output import (
    accepted,
    is_telling,
    told_value,
    unlabelled_output,
    wrong_output,
)
from lab.intake.facts.script import Script
from lab.intake.report import Found, Line, Report

_WRONG_RESULT = re.compile(
    r"wrong|incorrect|mismatch|inconsisten|differ|silently|miscompil|unexpected (?:res|out|val)"
    r"|\b(?:nan|inf)\b|instead of|not (?:\w+ )?(?:correct|equal|the same|match)|n't match|corrupt"
    r"|\b(?:ignores|drops|discrepanc|diverge|garbage|disagree)|not agree",
    re.I,
)
_FAILS_CHECK = re.compile(r"(?i)\b(?:assert\w*|test|check)\b.{0,40}\bfail|\bfail.{0,30}\bassert")
_GIVES_UP = re.compile(
    r"(?i)memory ?error|bad_alloc|out of memory|time(?:d )?out|recursion|ion fault"
)
_DOUBT = "read from the report, and not yet seen in a run"


def find_signature(report: Report, script: Script | None) -> Found[Signature] | None:
    own = script.lines if script and not script.attached else []
    every = passages(report, {line.number for line in own if not report.is_notebook})
    prints = Prints(script.text if script else "")
    title = report.title
    titles = [Line(title.line.number, title.value)] if title and title.line else []
    notes = remarks(script) if script and own else []
    comments = [Line(x.number, x.text.partition("# ")[2]) for x in own if "# " in x.text]
    for reply in (False, True):
        post = [each for each in every if each.reply == reply]
        if found := _firmest(filter(None, _candidates(post, titles, notes, comments, prints))):
            signature = _if_caught(found.value, post, prints)
            return Found(signature.replace(guess=True), found.line, _DOUBT)
    return None


def _firmest(candidates: Iterator[Found[Signature]]) -> Found[Signature] | None:
    """The first. If that is an exception with no words, a later one may have them."""
    first = next(candidates, None)
    if first is None or first.value.kind != "exception" or _words(first.value):
        return first
    if first.value.types and first.value.types[0] not in exceptions.GENERIC:
        is_placed = first.value.frames or first.value.statement
        return first if is_placed else next((x for x in candidates if _words(x.value)), first)
    return next((x for x in candidates if _words(x.value)), first)


def _words(signature: Signature) -> bool:
    """Whether it has those of an error, and not only lines that the script prints."""
    said = signature.message or signature.output or "^"
    return signature.kind != "signal" and not said.startswith(("^", r"\A"))


def _candidates(
    post: list[Passage],
    titles: list[Line],
    notes: list[Passage],
    comments: list[Line],
    script: Prints,
) -> Iterator[Found[Signature] | None]:
    """The firmest first: what was pasted outweighs what was told, and the body its title."""
    shown = sorted((x for x in post if x.role != "expected"), key=lambda x: x.role != "actual")
    skipped = {line.number for line in titles}
    shown = [replace(x, lines=[y for y in x.lines if y.number not in skipped]) for x in shown]
    pasted = [[x for x in p.lines if not script.is_own(x.text)] for p in shown if p.is_pasted]
    prose = [line for each in shown if not each.is_pasted for line in each.lines]
    actual = [x for p in shown if p.role == "actual" and not p.is_pasted for x in p.lines]
    seen = [x for p in shown if p.role != "setup" and not p.is_pasted for x in p.lines]
    noted = [each.lines for each in notes if each.role != "expected"]
    is_wrong_result = any(affirmed(_WRONG_RESULT, line.text) for line in titles)
    # Beside a title that tells of a hang or a crash, an exception is that of another attempt.
    if not any(_GIVES_UP.search(line.text) for lines in (titles, *pasted) for line in lines):
        yield crashes.runaway(titles) and crashes.runaway([*titles, *prose])
    if crashes.crash(titles):
        yield from (crashes.crash(lines, True) for lines in pasted)
    for lines in pasted:
        yield exceptions.raised(lines, True, script) or crashes.crash(lines, True)
    yield from map(told.fragment, pasted)
    yield from map(told.logged, pasted)
    # Text with no fences has its traceback among the prose, in pieces.
    if not any("`" in line.text[:1] for line in prose) or any("Traceback" in x.text for x in prose):
        yield exceptions.raised([_unmarked(line) for line in prose], False, script)
    may_be_wrong = is_wrong_result or any(affirmed(_WRONG_RESULT, line.text) for line in seen)
    printed = wrong_output(post, script, may_be_wrong)
    if printed and (is_wrong_result or is_telling(printed)):
        yield printed
    yield crashes.crash(titles) and crashes.crash([*prose, *titles])
    yield from map(told.sentence, actual)
    yield crashes.crash(actual)
    if not is_wrong_result:
        yield from map(told.sentence, prose)
    yield from (told.sentence(line, is_title=True) for line in titles)
    yield told.fragment([*prose, *titles]) or told.logged(prose)
    if not is_wrong_result:
        yield crashes.crash(prose) or crashes.runaway([*titles, *prose, *chain(*pasted)])
    yield from (exceptions.raised(x, True, script) for x in noted if "Traceback" in x[0].text)
    yield told.announced(post, script)
    yield from (told.echoed(title, actual) for title in titles)
    yield told.phrase([*chain(*pasted), *actual, *titles, *seen])
    yield from (exceptions.cut_short(lines, script) for lines in (*pasted, prose))
    yield printed or told_value([*seen, *comments, *titles], script)
    yield from map(told.sentence, (*comments, *chain(*noted)))
    yield from map(told.fragment, (*noted, comments))
    yield from (exceptions.raised(lines, False, script) for lines in noted)
    yield wrong_output([x for x in notes if x.role != "other"], script, may_be_wrong, typed=True)
    yield from map(told.named_only, [*titles, *actual])
    yield crashes.crash(comments)
    if script.alarm and (output := pattern_of(script.alarm)):
        yield Found(Signature(output=output))
    fails_check = any(affirmed(_FAILS_CHECK, x.text) for x in (*titles, *seen, *comments))
    failing = Signature(kind="exception", type="AssertionError", statement=script.only_check)
    assertion = Found(failing, next(iter(titles), None))
    yield assertion if script.asserts and (may_be_wrong or fails_check) else None
    # People paste under the template's first heading, whatever it says.
    for each in post:
        if each.role == "expected" and any("Traceback" in line.text for line in each.lines):
            yield exceptions.raised(each.lines, each.is_pasted, script)
    yield accepted([line for each in post if not each.is_pasted for line in each.lines], script)
    yield from map(told.named_only, seen)
    yield unlabelled_output(post, script) if not crashes.bare_crash(titles) else None
    yield crashes.bare_crash([*actual, *seen, *titles, *comments])
    yield assertion if script.only_check else None


def _unmarked(line: Line) -> Line:
    """Without the backticks of a span that holds a whole traceback."""
    is_odd = line.text.count("`") % 2
    return Line(line.number, line.text.strip("`")) if is_odd else line


def _if_caught(signature: Signature, post: list[Passage], script: Prints) -> Signature:
    """Of an error that the script may catch and print, a run shows no more than the words."""
    has_frames = any('.py", line' in line.text for each in post for line in each.lines)
    may_catch = script.catches or "import traceback" in script.source
    if signature.kind != "exception" or not signature.message or has_frames or not may_catch:
        return signature
    later = rf"[\s\S]*?{signature.output}" if signature.output else ""
    return Signature(output=signature.message + later)
