"""A report's prose and its pasted output, each marked as what happened or what should have."""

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
# How the last sentence before a fence introduces it.
_SHOWS_RIGHT = re.compile(
    r"(?<!un)expected[^,.]*$|\bshould (?:be|give|print|output|return|look)(?: \w+){0,3}\W*$"
    r"|\b(?:I|we) (?:would )?(?:expect|want|like)[^,.]*$|\bcorrect(?: \w+){0,3}\W*$"
    r"|\b(?:after|with) (?:the|this|my) (?:fix|patch)|workaround",
    re.I,
)
_SHOWS_OUTPUT = re.compile(
    r"\b(?:output|result|print|produc|return|g[eo]t\b|give|observ|yield|generat)", re.I
)
_SHOWS_SEEN = re.compile(
    r"^\W*(?:which|this|but it) (?:yields|gives|prints)|\b(?:I|we) g[eo]t\b", re.I
)
_IS_SENTENCE = re.compile(r"(?:\b[A-Za-z']+,? ){4}|^#|\?( @\w+)*$|^(?:cc|Thanks?)\b")
_REMARKS = re.compile(r'(?ms)^[ \t]*r?("""|\'\'\')(.*?)(?:\1|\Z)|(?:^[ \t]*#[^\n]*\n)+')
_MOST_REMARKS = 200  # A script with more is generated.
_PYTEST_MARK = re.compile(r"^E(?: +|$)")


@dataclass
class Passage:
    """One fence, or prose of one role. Its lines are stripped, and none is blank."""

    is_pasted: bool
    role: Role
    reply: bool
    lines: list[Line] = field(default_factory=list)


def passages(report: Report, script: Collection[int]) -> list[Passage]:
    """The reporter's own, without the lines whose numbers are in `script`."""
    found: list[Passage] = []
    for key, line in _marked(report):
        if not found or key != (found[-1].is_pasted, found[-1].role, found[-1].reply):
            found.append(Passage(*key))
        text = _PYTEST_MARK.sub("", line.text[:LONG_LINE].strip())
        if text and line.number not in script:
            found[-1].lines.append(Line(line.number, text))
    return [passage for passage in found if passage.lines]


def remarks(script: Script) -> list[Passage]:
    """A script's comments, and the strings that stand alone, in which people keep its output."""
    found: list[Passage] = []
    source = script.text
    for remark in islice(_REMARKS.finditer(source), _MOST_REMARKS):
        first = source.count("\n", 0, remark.start())
        found.append(Passage(True, "other", False))
        for line in script.lines[first : first + remark[0].rstrip().count("\n") + 1]:
            text = re.sub(r"^\s*(?:#+|r?\"{3}|'{3})|(?:\"{3}|'{3})$", "", line.text).strip()
            label, colon, rest = text.partition(":")
            if colon and len(label) < 40 and (role := _role_of(label)) and "rror" not in label:
                found.append(Passage(True, role, False))
                text = rest.strip()
            if text:
                found[-1].lines.append(Line(line.number, text[:LONG_LINE]))
    return [passage for passage in found if passage.lines]


def _marked(report: Report) -> Iterator[tuple[tuple[bool, Role, bool], Line]]:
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
            # Some tell the whole story under the template's first heading.
            shown = "other" if role == "expected" and _SHOWS_SEEN.search(before) else shown
            shown = "expected" if _SHOWS_RIGHT.search(before) and role != "actual" else shown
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
        # A blank line, so that two fences with nothing between them stay apart.
        for line in (Line(0, ""), *block.lines):
            before = line.text[-200:] if line.text.strip() else before
            own = _role_of(line.text) if re.match(r"[^:]{0,30}:|\W*However", line.text) else None
            role = "actual" if own == "actual" else role
            # People who use no fences announce their output, and go on with a sentence.
            is_output &= not (own or _IS_SENTENCE.search(line.text.strip()))
            yield (is_output, "actual" if is_output else own or role, block.reply), line
            if line.text.rstrip("* ").endswith(":") and (own or role) not in ("expected", "setup"):
                is_output = bool(_SHOWS_OUTPUT.search(before)) and not _SHOWS_RIGHT.search(before)


def _role_of(label: str) -> Role | None:
    return "expected" if _EXPECTED.match(label) else "actual" if _ACTUAL.match(label) else None
