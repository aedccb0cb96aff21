"""Which of the things that a report shows or tells is its failure."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

from lab.case.model import Signature
from lab.intake.facts.failure import crashes, exceptions, told
from lab.intake.facts.failure.passages import Passage, passages, remarks
from lab.intake.facts.failure.patterns import pattern_of, saying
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
_Candidates = Iterator[Found[Signature] | None]
_DOUBT = "read from the report, and not yet seen in a run"


def find_signature(report: Report, script: Script | None) -> Found[Signature] | None:
    own = script.lines if script and not script.attached else []
    every = passages(report, {line.number for line in own if not report.is_notebook})
    prints = Prints(script.text if script else "")
    notes = remarks(script) if script and own else []
    comments = [Line(x.number, x.text.partition("# ")[2]) for x in own if "# " in x.text]
    title = report.title
    titles = [Line(title.line.number, title.value)] if title and title.line else []
    for reply in (False, True):
        post = [each for each in every if each.reply == reply]
        if found := _firmest(_Post(post, titles, prints, notes, comments).candidates()):
            signature = _if_caught(found.value, post, prints)
            return Found(signature.replace(guess=True), found.line, _DOUBT)
    return None


def _firmest(candidates: Iterator[Found[Signature]]) -> Found[Signature] | None:
    """The first. If that is an exception with no words, a later one may have them."""
    first = next(candidates, None)
    if first is None or first.value.kind != "exception" or _words(first.value):
        return first
    is_own_class = set(first.value.types) - set(exceptions.GENERIC)
    if is_own_class and (first.value.frames or first.value.statement):
        return first
    return next((found for found in candidates if _words(found.value)), first)


def _words(signature: Signature) -> bool:
    """Whether it has those of an error, and not only lines that the script prints."""
    said = signature.message or signature.output or "^"
    return signature.kind != "signal" and not said.startswith(("^", r"\A"))


class _Post:
    """The opening post or the replies, with the title and the script, sorted by kind of text."""

    def __init__(
        self,
        post: list[Passage],
        titles: list[Line],
        script: Prints,
        notes: list[Passage],
        comments: list[Line],
    ) -> None:
        self.post, self.titles, self.script = post, titles, script
        self.notes, self.comments = notes, comments
        shown = sorted((x for x in post if x.role != "expected"), key=lambda x: x.role != "actual")
        skipped = {line.number for line in titles}
        shown = [replace(x, lines=[y for y in x.lines if y.number not in skipped]) for x in shown]
        is_own = script.is_own
        self.pasted = [[x for x in p.lines if not is_own(x.text)] for p in shown if p.is_pasted]
        prose = [(each.role, line) for each in shown if not each.is_pasted for line in each.lines]
        self.prose = [line for _, line in prose]
        self.actual = exceptions.rejoined([line for role, line in prose if role == "actual"])
        self.story = exceptions.rejoined([line for role, line in prose if role != "setup"])
        self.is_wrong_result = bool(saying(_WRONG_RESULT, titles))
        self.may_be_wrong = self.is_wrong_result or bool(saying(_WRONG_RESULT, self.story))

    def candidates(self) -> Iterator[Found[Signature]]:
        """The firmest first: what was pasted outweighs what was told, and the body its title."""
        return filter(None, chain(self._shown(), self._told(), self._noted(), self._implied()))

    @cached_property
    def _printed(self) -> Found[Signature] | None:
        return wrong_output(self.post, self.script, self.may_be_wrong)

    def _shown(self) -> _Candidates:
        titles, pasted, prose = self.titles, self.pasted, self.prose
        # Beside a title that tells of a hang or a crash, an exception is that of another attempt.
        if not any(_GIVES_UP.search(line.text) for line in chain(titles, *pasted)):
            yield crashes.runaway(titles) and crashes.runaway([*titles, *prose])
        if crashes.crash(titles):
            yield from (crashes.crash(lines, True) for lines in pasted)
        for lines in pasted:
            yield exceptions.raised(lines, True, self.script) or crashes.crash(lines, True)
        yield from map(told.fragment, pasted)
        yield from map(told.logged, pasted)
        # Text with no fences has its traceback among the prose, in pieces.
        has_spans = any(line.text.startswith("`") for line in prose)
        if not has_spans or any("Traceback" in line.text for line in prose):
            yield exceptions.raised([_unmarked(line) for line in prose], False, self.script)
        if self._printed and (self.is_wrong_result or is_telling(self._printed)):
            yield self._printed

    def _told(self) -> _Candidates:
        titles, pasted, prose, script = self.titles, self.pasted, self.prose, self.script
        yield crashes.crash(titles) and crashes.crash([*prose, *titles])
        yield from map(told.sentence, self.actual)
        yield crashes.crash(self.actual)
        if not self.is_wrong_result:
            yield from map(told.sentence, prose)
        yield from (told.sentence(line, is_title=True) for line in titles)
        yield told.fragment([*prose, *titles]) or told.logged(prose)
        if not self.is_wrong_result:
            yield crashes.crash(prose) or crashes.runaway([*titles, *prose, *chain(*pasted)])
        yield told.announced(self.post, script)
        yield from (told.echoed(title, self.actual) for title in titles)
        yield told.phrase([*chain(*pasted), *self.actual, *titles, *self.story])
        yield from (exceptions.cut_short(lines, script) for lines in (*pasted, prose))
        yield self._printed or told_value([*self.story, *self.comments, *titles], script)

    def _noted(self) -> _Candidates:
        """In the script itself."""
        noted = [each.lines for each in self.notes if each.role != "expected"]
        tracebacks = (lines for lines in noted if "Traceback" in lines[0].text)
        yield from (exceptions.raised(lines, True, self.script) for lines in tracebacks)
        yield from map(told.sentence, chain(self.comments, *noted))
        yield from map(told.fragment, (*noted, self.comments))
        yield from (exceptions.raised(lines, False, self.script) for lines in noted)
        labelled = [each for each in self.notes if each.role != "other"]
        yield wrong_output(labelled, self.script, self.may_be_wrong, typed=True)

    def _implied(self) -> _Candidates:
        """With none of the failure's own words."""
        post, titles, script = self.post, self.titles, self.script
        words = [*self.actual, *self.story, *titles, *self.comments]
        yield from map(told.named_only, [*titles, *self.actual])
        yield crashes.crash(self.comments)
        if script.alarm and (output := pattern_of(script.alarm)):
            yield Found(Signature(output=output))
        failing = Signature(kind="exception", type="AssertionError", statement=script.only_check)
        assertion = Found(failing, next(iter(titles), None))
        if script.asserts and (self.may_be_wrong or saying(_FAILS_CHECK, words)):
            yield assertion
        # People paste under the template's first heading, whatever it says.
        for each in post:
            if each.role == "expected" and any("Traceback" in line.text for line in each.lines):
                yield exceptions.raised(each.lines, each.is_pasted, script)
        yield accepted([line for each in post if not each.is_pasted for line in each.lines], script)
        yield from map(told.named_only, self.story)
        yield None if crashes.bare_crash(titles) else unlabelled_output(post, script)
        yield crashes.bare_crash(words)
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
