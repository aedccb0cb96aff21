"""Splits a report into passages, labelled as actual behaviour, expected behaviour or setup."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from lab.intake.facts.script import Script
from lab.intake.report import Line, Report
from lab.intake.text.lines import LONG_LINE

Role = Literal["actual", "other", "setup", "expected"]

_EXPECTED = re.compile(r"\W*(?:the )?(?:expect(?!.*\b(?:actual|observed))|correct|desired)", re.I)
_ACTUAL = re.compile(
    r"\W*(?:the |full )?(?:actual|observed|current|reality|instead|however|error|crash|output"
    r"|result|traceback|what happen|expected.*\bactual|incorrect|wrong|buggy|got\b|prints\b)",
    re.I,
)
# These patterns classify a code fence by the last sentence before it.
_SHOWS_EXPECTED = re.compile(
    r"(?<!un)expected[^,.]*$|\bshould (?:be|give|print|output|return|look)(?: \w+){0,3}\W*$"
    r"|\b(?:I|we) (?:would )?(?:expect|want|like)[^,.]*$|\bcorrect(?: \w+){0,3}\W*$"
    r"|\b(?:after|with) (?:the|this|my) (?:fix|patch)|workaround",
    re.I,
)
_SHOWS_OUTPUT = re.compile(
    r"\b(?:output|result|print|produc|return|g[eo]t\b|give|observ|yield|generat)", re.I
)
_SHOWS_ACTUAL = re.compile(
    r"^\W*(?:which|this|but it) (?:yields|gives|prints)|\b(?:I|we) g[eo]t\b", re.I
)
_IS_SENTENCE = re.compile(r"(?:\b[A-Za-z']+,? ){4}|^#|\?( @\w+)*$|^(?:cc|Thanks?)\b")
_COMMENT_OR_STRING = re.compile(r'(?ms)^[ \t]*r?("""|\'\'\')(.*?)(?:\1|\Z)|(?:^[ \t]*#[^\n]*\n)+')
_MAX_COMMENTS = 200  # A script with more comments than this was generated.
_PYTEST_MARK = re.compile(r"^E(?: +|$)")


@dataclass
class Passage:
    """A piece of a report: either pasted output, or consecutive prose lines with the same role.

    `role` says whether the text describes the actual behaviour, the expected behaviour, the setup
    or something else. The lines are stripped, and none is blank.
    """

    is_pasted: bool
    role: Role
    reply: bool
    lines: list[Line] = field(default_factory=list)


def passages(report: Report, script_lines: Collection[int]) -> list[Passage]:
    """Return the passages that the reporter wrote, without the lines numbered in `script_lines`."""
    found: list[Passage] = []
    for key, line in _labelled_lines(report):
        if not found or key != (found[-1].is_pasted, found[-1].role, found[-1].reply):
            found.append(Passage(*key))
        text = _PYTEST_MARK.sub("", line.text[:LONG_LINE].strip())
        if text and line.number not in script_lines:
            found[-1].lines.append(Line(line.number, text))
    return [passage for passage in found if passage.lines]


def script_comments(script: Script) -> list[Passage]:
    """Return a script's comments and standalone strings, where people often paste its output."""
    found: list[Passage] = []
    source = script.text
    for comment in islice(_COMMENT_OR_STRING.finditer(source), _MAX_COMMENTS):
        first = source.count("\n", 0, comment.start())
        found.append(Passage(True, "other", False))
        for line in script.lines[first : first + comment[0].rstrip().count("\n") + 1]:
            text = re.sub(r"^\s*(?:#+|r?\"{3}|'{3})|(?:\"{3}|'{3})$", "", line.text).strip()
            label, colon, rest = text.partition(":")
            if colon and len(label) < 40 and (role := _role_of(label)) and "rror" not in label:
                found.append(Passage(True, role, False))
                text = rest.strip()
            if text:
                found[-1].lines.append(Line(line.number, text[:LONG_LINE]))
    return [passage for passage in found if passage.lines]


def _labelled_lines(report: Report) -> Iterator[tuple[tuple[bool, Role, bool], Line]]:
    """Yield each line that the reporter wrote, as `((is_pasted, role, is_reply), line)`."""
    heading, before = "", ""
    role: Role = "other"
    for block in (block for block in report.blocks if not block.by_another):
        if block.heading != heading:
            heading, before = block.heading, ""
            is_title = report.title and report.title.value == heading
            is_setup = re.search(r"(?i)environ|version", heading)
            role = "other" if is_title else "setup" if is_setup else _role_of(heading) or "other"
        if block.kind != "prose":
            shown = "actual" if role != "expected" and _SHOWS_OUTPUT.search(before) else role
            # Some reporters put everything under the issue template's first heading, "Expected".
            shown = "other" if role == "expected" and _SHOWS_ACTUAL.search(before) else shown
            shown = "expected" if _SHOWS_EXPECTED.search(before) and role != "actual" else shown
            first = block.lines[0].text.strip() if block.lines else ""
            is_labelled = re.fullmatch(r"(?i)(output|result)s?:", first) is not None
            shown = "actual" if is_labelled else shown
            is_quoted = all(line.text[:2] in ("> ", "") for line in block.lines)
            lines = (
                Line(line.number, line.text[2 * is_quoted :]) for line in block.lines[is_labelled:]
            )
            yield from (((True, shown, block.reply), line) for line in lines)
            continue
        is_output = False
        # The extra blank line keeps two adjacent code fences in separate passages.
        for line in (Line(0, ""), *block.lines):
            before = line.text[-200:] if line.text.strip() else before
            labelled = (
                _role_of(line.text) if re.match(r"[^:]{0,30}:|\W*However", line.text) else None
            )
            role = "actual" if labelled == "actual" else role
            # People who use no fences introduce their output, and resume prose with a sentence.
            is_output &= not (labelled or _IS_SENTENCE.search(line.text.strip()))
            yield (is_output, "actual" if is_output else labelled or role, block.reply), line
            if line.text.rstrip("* ").endswith(":") and (labelled or role) not in (
                "expected",
                "setup",
            ):
                is_output = bool(_SHOWS_OUTPUT.search(before)) and not _SHOWS_EXPECTED.search(
                    before
                )


def _role_of(label: str) -> Role | None:
    return "expected" if _EXPECTED.match(label) else "actual" if _ACTUAL.match(label) else None
