"""Which of the things that a report shows or tells is its failure."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from lab.case.model import Signature
from lab.intake.facts.failure import crashes, exceptions
from lab.intake.facts.failure.passages import Passage, passages
from lab.intake.facts.failure.patterns import affirmed, pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.facts.failure.wrong_output import is_telling, told_value, wrong_output
from lab.intake.facts.script import Script
from lab.intake.report import Found, Line, Report

_WRONG_RESULT = re.compile(
    r"wrong|incorrect|mismatch|inconsisten|differ|silently|miscompil|unexpected (?:res|out|val)"
    r"|\bnan\b|instead of",
    re.I,
)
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
    comments = [Line(x.number, x.text.partition("# ")[2]) for x in own if "# " in x.text]
    comments += [Line(x.number, x.text.strip()) for x in own if x.text.strip() in prints.notes]
    for reply in (False, True):
        post = [each for each in every if each.reply == reply]
        for found in filter(None, _candidates(post, titles, comments, prints)):
            signature = _if_caught(found.value, post, prints)
            return Found(signature.replace(guess=True), found.line, _DOUBT)
    return None


def _candidates(
    post: list[Passage], titles: list[Line], comments: list[Line], script: Prints
) -> Iterator[Found[Signature] | None]:
    """The firmest first: what was pasted outweighs what was told, and the body its title."""
    shown = sorted((x for x in post if x.role != "expected"), key=lambda x: x.role != "actual")
    skipped = {line.number for line in titles}
    shown = [
        replace(each, lines=[x for x in each.lines if x.number not in skipped]) for each in shown
    ]
    pasted = [[x for x in p.lines if not script.is_own(x.text)] for p in shown if p.is_pasted]
    prose = [line for each in shown if not each.is_pasted for line in each.lines]
    # Beside a title that tells of a hang or a crash, an exception is that of another attempt.
    if not any(_GIVES_UP.search(line.text) for lines in (titles, *pasted) for line in lines):
        yield crashes.runaway(titles) and crashes.runaway([*titles, *prose])
    if crashes.crash(titles):
        yield from (crashes.crash(lines, True) for lines in pasted)
    for lines in pasted:
        yield exceptions.raised(lines, True, script.source) or crashes.crash(lines, True)
    yield from map(exceptions.fragment, pasted)
    # Text with no fences has its traceback among the prose, in pieces.
    if not any("`" in line.text[:1] for line in prose) or any("Traceback" in x.text for x in prose):
        yield exceptions.raised([_unmarked(line) for line in prose], False, script.source)
    printed = wrong_output(post, script)
    is_wrong_result = any(affirmed(_WRONG_RESULT, line.text) for line in titles)
    if printed and (is_wrong_result or is_telling(printed)):
        yield printed
    actual = [x for p in shown if p.role == "actual" and not p.is_pasted for x in p.lines]
    yield crashes.crash(titles) and crashes.crash([*prose, *titles])
    yield from map(exceptions.told, actual)
    yield crashes.crash(actual)
    if not is_wrong_result:
        yield from map(exceptions.told, prose)
    yield from (exceptions.told(line, is_title=True) for line in titles)
    yield exceptions.fragment([*prose, *titles])
    if not is_wrong_result:
        yield crashes.crash(prose) or crashes.runaway([*titles, *prose, *chain(*pasted)])
    seen = [x for p in shown if p.role != "setup" and not p.is_pasted for x in p.lines]
    yield printed or told_value([*seen, *comments], script) or exceptions.set_apart(seen)
    yield from map(exceptions.told, comments)
    yield exceptions.fragment(comments)
    yield from map(exceptions.named_only, [*titles, *actual])
    yield crashes.crash(comments) or crashes.bare_crash(actual)
    if script.alarm and (output := pattern_of(script.alarm)):
        yield Found(Signature(output=output))
    if is_wrong_result and script.asserts:
        failing = Signature(kind="exception", type="AssertionError", statement=script.only_check)
        yield Found(failing, titles[0])
    # People paste under the template's first heading, whatever it says.
    for each in post:
        if each.role == "expected" and any("Traceback" in line.text for line in each.lines):
            yield exceptions.raised(each.lines, each.is_pasted, script.source)


def _unmarked(line: Line) -> Line:
    """Without the backticks of a span that holds a whole traceback."""
    is_odd = line.text.count("`") % 2
    return Line(line.number, line.text.strip("`")) if is_odd else line


def _if_caught(signature: Signature, post: list[Passage], script: Prints) -> Signature:
    """Of an error that the script may catch and print, a run shows no more than the words."""
    has_frames = any('.py", line' in line.text for each in post for line in each.lines)
    if signature.kind != "exception" or not signature.message or has_frames or not script.catches:
        return signature
    later = rf"[\s\S]*?{signature.output}" if signature.output else ""
    return Signature(output=signature.message + later)
