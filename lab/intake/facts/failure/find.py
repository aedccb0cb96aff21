"""Chooses the signature of a report's failure from the errors and output that it mentions."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

from lab.case.model import Signature
from lab.intake.facts.failure import crashes, error_text, exceptions
from lab.intake.facts.failure.passages import Passage, passages, script_comments
from lab.intake.facts.failure.patterns import line_stating, pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.facts.failure.wrong_output import (
    described_value,
    indicates_problem,
    unlabelled_output,
    wrong_output,
    wrongly_accepted,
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
_EXHAUSTION_OR_SEGFAULT = re.compile(
    r"(?i)memory ?error|bad_alloc|out of memory|time(?:d )?out|recursion|ion fault"
)
_Candidates = Iterator[Found[Signature] | None]
_DOUBT = "read from the report, and not yet seen in a run"


def find_signature(report: Report, script: Script | None) -> Found[Signature] | None:
    """Return a signature for the failure that a report describes, or None if none is found.

    The opening post is searched before the reporter's replies. The signature is marked as a guess.
    """
    script_lines = script.lines if script and not script.attached else []
    every = passages(report, {line.number for line in script_lines if not report.is_notebook})
    prints = Prints(script.text if script else "")
    notes = script_comments(script) if script and script_lines else []
    comments = [Line(x.number, x.text.partition("# ")[2]) for x in script_lines if "# " in x.text]
    title = report.title
    titles = [Line(title.line.number, title.value)] if title and title.line else []
    for reply in (False, True):
        post = [each for each in every if each.reply == reply]
        if found := _best_candidate(_Post(post, titles, prints, notes, comments).candidates()):
            signature = _as_output_if_caught(found.value, post, prints)
            return Found(signature.replace(guess=True), found.line, _DOUBT)
    return None


def _best_candidate(candidates: Iterator[Found[Signature]]) -> Found[Signature] | None:
    """Return the first candidate signature, or a later one if the first lacks an error message.

    Only an exception is passed over in this way, and not if it has both a specific class and a
    location. Return None if there are no candidates.
    """
    first = next(candidates, None)
    if first is None or first.value.kind != "exception" or _has_error_message(first.value):
        return first
    specific_classes = set(first.value.types) - set(exceptions.GENERIC_CLASSES)
    if specific_classes and (first.value.frames or first.value.statement):
        return first
    return next((found for found in candidates if _has_error_message(found.value)), first)


def _has_error_message(signature: Signature) -> bool:
    """Return whether a signature matches an error message rather than the script's own output."""
    pattern = signature.message or signature.output or "^"
    return signature.kind != "signal" and not pattern.startswith(("^", r"\A"))


class _Post:
    """The text of a report's opening post, or of its replies, to be searched for a failure.

    The lines are grouped by kind: pasted output, prose, the title, and the script's comments.
    """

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
        matches_print = script.matches_print
        self.pasted = [
            [x for x in p.lines if not matches_print(x.text)] for p in shown if p.is_pasted
        ]
        prose = [(each.role, line) for each in shown if not each.is_pasted for line in each.lines]
        self.prose = [line for _, line in prose]
        self.actual = exceptions.rejoin([line for role, line in prose if role == "actual"])
        self.narrative = exceptions.rejoin([line for role, line in prose if role != "setup"])
        self.is_wrong_result = bool(line_stating(_WRONG_RESULT, titles))
        self.may_be_wrong = self.is_wrong_result or bool(
            line_stating(_WRONG_RESULT, self.narrative)
        )

    def candidates(self) -> Iterator[Found[Signature]]:
        """Yield the possible signatures of the failure, the most reliable first.

        Pasted output ranks above the reporter's description, and the body ranks above the title.
        """
        return filter(
            None,
            chain(
                self._from_output(), self._from_prose(), self._from_comments(), self._last_resorts()
            ),
        )

    @cached_property
    def _wrong_output(self) -> Found[Signature] | None:
        """Return a signature for the script output that the post shows, or None."""
        return wrong_output(self.post, self.script, self.may_be_wrong)

    def _from_output(self) -> _Candidates:
        """Yield candidate signatures from the tracebacks, logs and output that were pasted."""
        titles, pasted, prose = self.titles, self.pasted, self.prose
        # If the title describes a hang or a crash, a pasted exception comes from a different run.
        if not any(_EXHAUSTION_OR_SEGFAULT.search(line.text) for line in chain(titles, *pasted)):
            yield crashes.from_hang_or_oom(titles) and crashes.from_hang_or_oom([*titles, *prose])
        if crashes.from_signal(titles):
            yield from (crashes.from_signal(lines, True) for lines in pasted)
        for lines in pasted:
            yield exceptions.from_traceback(lines, True, self.script) or crashes.from_signal(
                lines, True
            )
        yield from map(error_text.from_fragment, pasted)
        yield from map(error_text.from_log_line, pasted)
        # In a report without code fences, the traceback is scattered through the prose.
        has_spans = any(line.text.startswith("`") for line in prose)
        if not has_spans or any("Traceback" in line.text for line in prose):
            yield exceptions.from_traceback(
                [_strip_backtick(line) for line in prose], False, self.script
            )
        if self._wrong_output and (self.is_wrong_result or indicates_problem(self._wrong_output)):
            yield self._wrong_output

    def _from_prose(self) -> _Candidates:
        """Yield candidate signatures from what the reporter describes or quotes in prose."""
        titles, pasted, prose, script = self.titles, self.pasted, self.prose, self.script
        yield crashes.from_signal(titles) and crashes.from_signal([*prose, *titles])
        yield from map(error_text.from_sentence, self.actual)
        yield crashes.from_signal(self.actual)
        if not self.is_wrong_result:
            yield from map(error_text.from_sentence, prose)
        yield from (error_text.from_sentence(line, is_title=True) for line in titles)
        yield error_text.from_fragment([*prose, *titles]) or error_text.from_log_line(prose)
        if not self.is_wrong_result:
            yield crashes.from_signal(prose) or crashes.from_hang_or_oom(
                [*titles, *prose, *chain(*pasted)]
            )
        yield error_text.from_introduced_error(self.post, script)
        yield from (error_text.from_repeated_title(title, self.actual) for title in titles)
        yield error_text.from_phrase([*chain(*pasted), *self.actual, *titles, *self.narrative])
        yield from (exceptions.from_cut_traceback(lines, script) for lines in (*pasted, prose))
        yield self._wrong_output or described_value(
            [*self.narrative, *self.comments, *titles], script
        )

    def _from_comments(self) -> _Candidates:
        """Yield candidate signatures from the script's own comments and standalone strings."""
        note_lines = [each.lines for each in self.notes if each.role != "expected"]
        tracebacks = (lines for lines in note_lines if "Traceback" in lines[0].text)
        yield from (exceptions.from_traceback(lines, True, self.script) for lines in tracebacks)
        yield from map(error_text.from_sentence, chain(self.comments, *note_lines))
        yield from map(error_text.from_fragment, (*note_lines, self.comments))
        yield from (exceptions.from_traceback(lines, False, self.script) for lines in note_lines)
        labelled = [each for each in self.notes if each.role != "other"]
        yield wrong_output(labelled, self.script, self.may_be_wrong, is_hand_typed=True)

    def _last_resorts(self) -> _Candidates:
        """Yield last-resort candidate signatures for a report that quotes no error message."""
        post, titles, script = self.post, self.titles, self.script
        all_lines = [*self.actual, *self.narrative, *titles, *self.comments]
        yield from map(error_text.from_class_name, [*titles, *self.actual])
        yield crashes.from_signal(self.comments)
        if script.bug_message and (output := pattern_of(script.bug_message)):
            yield Found(Signature(output=output))
        failing = Signature(
            kind="exception", type="AssertionError", statement=script.only_assertion
        )
        assertion = Found(failing, next(iter(titles), None))
        if script.asserts and (self.may_be_wrong or line_stating(_FAILS_CHECK, all_lines)):
            yield assertion
        # People paste errors under the issue template's first heading, even if it says "Expected".
        for each in post:
            if each.role == "expected" and any("Traceback" in line.text for line in each.lines):
                yield exceptions.from_traceback(each.lines, each.is_pasted, script)
        yield wrongly_accepted(
            [line for each in post if not each.is_pasted for line in each.lines], script
        )
        yield from map(error_text.from_class_name, self.narrative)
        yield None if crashes.from_vague_crash(titles) else unlabelled_output(post, script)
        yield crashes.from_vague_crash(all_lines)
        yield assertion if script.only_assertion else None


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
