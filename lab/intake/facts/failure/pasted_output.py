"""Finds the script's own output in a report, and derives a signature from it."""

import re
from itertools import takewhile

from lab.case.model import Signature
from lab.intake.facts.failure.passages import Passage, Role
from lab.intake.facts.failure.patterns import pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.report import Found, Line
from lab.outcome.values import PROBLEM_WORD, Row, all_of, line_pattern, suspect_rows

_MAX_LINES = 24
_ERROR = re.compile(r"[a-z](?:Error|Exception)\b|Check failed|(?i:error|failed|exception): \D")
# These lines differ from run to run, or were not printed by the script.
_VOLATILE = re.compile(
    r"version|commit|\d\.\d+\.(?:\d|dev)|\d ?[mun\u00b5]?s(?:ec\w*)?\b|\btime\b|warning"
    r"|\d\d:\d\d:\d\d|/\w+/|^\S*[$>] |^#|^python\d? |^\W*$",
    re.I,
)
_PROSE = re.compile(r"(?:\b[a-z]+,? ){6}.*\.$")
_SETUP = re.compile(r"[$+] |(?:pip|git|cmake|make|conda|cd|export|python\d?|diff) |set\(|@@|#inc")
# Inside a fence, the script's output stops at a traceback, another script or a report heading.
_NO_OUTPUT = re.compile(r"Traceback|File \"|\d+: \w+::|\[bt\]|at /|import \w|from \S+ import|##+ ")
_SENTENCE = re.compile(r"^[^:=]{30}|^[^:=]*$")


def shown_output(
    post: list[Passage], script: Prints, takes_bare_values: bool = False
) -> list[Line]:
    """Return the lines that the report shows as the script's output, less times and versions.

    With `takes_bare_values`, a fence that nothing introduces as output counts too, if the script
    prints values without labels.
    """
    expected = {x.text for each in post if each.role == "expected" for x in each.lines}
    shown = _printed_in_role("actual", post, script, script.prints_bare_values)
    shown = shown or _printed_in_role("other", post, script, False)
    if takes_bare_values and not shown:
        fences = [x for x in post if x.is_pasted and x.role == "other"]
        fences = [x for x in fences if not any(_SETUP.match(line.text) for line in x.lines)]
        if script.prints_bare_values and len(fences) <= 2:
            shown = _printed_in_role("other", fences[-1:], script, True)
        shown = shown or _printed_in_role("actual", post, script, not script.is_silent)
    stable = [x for x in shown if _ERROR.search(x.text) or not _VOLATILE.search(x.text)]
    return [line for line in stable if line.text not in expected]


def from_pasted_output(post: list[Passage], script: Prints) -> Found[Signature] | None:
    """Return a signature for the script's output as `post` shows it, or None.

    It requires all the lines together, since a report does not say which line is wrong.
    """
    lines = list({x.text: x for x in shown_output(post, script)}.values())
    if script.is_random:
        lines = [x for x in lines if Row(x.text).words or PROBLEM_WORD.search(x.text)]
        if not any(PROBLEM_WORD.search(x.text) or "shape" in x.text.lower() for x in lines):
            return None
    # Results tend to come last.
    chosen = sorted(lines, key=lambda x: (not PROBLEM_WORD.search(x.text), -x.number))[:_MAX_LINES]
    rows = [Row(x.text) for x in lines if x in chosen]
    if not suspect_rows(rows):
        return None
    right = [row for row in rows if row.is_reference]
    parts = [_pattern(row, script.is_random, row.is_barely_off(right)) for row in rows]
    return Found(Signature(output=all_of(parts)), chosen[0])


def _pattern(row: Row, is_random: bool, exactly: bool) -> str:
    if _ERROR.search(row.text):
        return pattern_of(row.text) or re.escape(row.text)
    return line_pattern(row.text, is_random and "shape" not in row.text.lower(), exactly)


def _printed_in_role(
    role: Role, passages: list[Passage], script: Prints, accept_any: bool
) -> list[Line]:
    """Return the lines that the script printed, from the passages that have the given role.

    Prose is used only if nothing was pasted, because a sentence may start like a printed line.
    """
    for is_pasted in (True, False):
        selected = [each for each in passages if (each.role, each.is_pasted) == (role, is_pasted)]
        lines = [line for each in selected for line in _printed_lines(each, script, accept_any)]
        if lines := [x for x in lines if is_pasted or not _SENTENCE.search(x.text)]:
            return lines
    return []


def _printed_lines(passage: Passage, script: Prints, accept_any: bool) -> list[Line]:
    """Return the lines of a passage that look like the script's output.

    These are the lines that match one of its prints. If there are none and `accept_any` is true,
    pasted lines count too, unless they look like code, prose or a traceback.
    """
    lines: list[Line] = []
    for line in passage.lines:
        continues = lines and lines[-1].number == line.number - 1 and not Row(line.text).words
        if script.matches_print(line.text) or continues:
            lines.append(line)
    if lines or not (passage.is_pasted and accept_any):
        return lines
    output = takewhile(lambda line: not _NO_OUTPUT.match(line.text), passage.lines)
    return [x for x in output if x.text not in script.code and not _PROSE.search(x.text)]
