"""Extracts the sentences of a report that may describe the setup in which the failure happens.

Code, tracebacks and comparisons with other versions are left out.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from lab.intake.facts.versions.claim import Claim, Weight
from lab.intake.facts.versions.logs import is_banner, without_noise
from lab.intake.facts.versions.software import SUBJECT
from lab.intake.report import Block, Line, Report
from lab.intake.text.lines import LONG_LINE

Place = Literal["title", "environment", "result", "text"]

_ENVIRONMENT = re.compile(r"environ|\benv\b|version|system|setup|platform|\u73af\u5883", re.I)
_RESULT = re.compile(r"behavio|output|result", re.I)
_IN_USE = re.compile(
    r"\b(?:I|we)\b.{0,30}?\b(?:us(?:e|ed|ing)|buil[dt]|compil|install|r[au]n|test|have|work|on\b)"
    r"|\b(?:my|our)\b.{0,30}?(?:version|setup|system|machine|\bOS\b|\benv|\bis\b)"
    r"|^\W*(?:using|running)\b|\b(?:built|tested|reproduc\w+) (?:with|on|at|against)\b",
    re.I,
)
# A version in such a clause is given for comparison, and is not the version that failed.
_CONTRAST = re.compile(
    r"(?<!not )(?<!n't )(?<!longer )(?<!stopped )(?<!never )(?<!nt )"
    r"\b(?:work(?:s|ed)|(?:is|was|were|still) working(?! (?:on|with) )|succeed(?:s|ed)"
    r"|work(?:ing)? (?:fine|well|ok|correctly|properly|as expected)|(?:does|did|to) work)\b"
    r"|(?<!not )(?<!longer )\b(?:(?:it|this|that|tests?|script|case|\d) (?:still )?passe[sd]"
    r"|passe[sd] (?:on|with|under|fine))\b|^\W*(?:working|pass(?:es|ing))[\w ]{0,10}:"
    r"|\b(?:(?:is|was|been|got|it's) fixed|fixed (?:in|by|on|since|with|after|it|this)"
    r"|fixes (?:it|this|the))\b"
    r"|\b(?:is|are|was|were|r[au]ns?|builds?|compiles?) (?:fine|ok|okay|good|well|normal)"
    r"|\b(?:downgrad|introduc|bisect|revert|culprit|suspect|requires?\b|recommend"
    r"|(?<!not )(?<!be )(?:re)?solve[ds]|go(?:es)? away|went away|is gone|disappear|caused by"
    r"|prior to|last good|first bad|known good|good\W*:|no (?:such )?(?:error|problem|issue)"
    r"|used to (?!b)|previous(?:ly)?\b"
    r"|(?:not|n't) (?:happen|occur|reproduce|appear|exist|crash|fail)|should I|workaround)",
    re.I,
)
_CLAUSE = re.compile(
    r"(?<=[\w)]{2}[.!?])\s+(?=[A-Z])|(?<=\.\d[.!?])\s+(?=[A-Z])|;\s"
    r"|,? (?i:but|however|whereas|while(?= it| the)|although|and now)\b|, (?=which|now\b)"
)
_FORMERLY = re.compile(
    r"^\W*(?:previously|earlier|formerly)\b.*?(?=\b(?:now|but|however)\b|$)", re.I
)
# In "from 0.17 to 0.18", removing this match leaves only the version that was moved to.
_MOVED_FROM = re.compile(r"\bfrom ((?:[a-z]+[ -])?)v?\d[\w.]* to\b", re.I)
_BOUND = re.compile(
    r"\bbetween (?:[A-Za-z]+ )?v?\d\S* and v?\d\S*|(?i:supports?|supported)\b.{0,25}\d to v?\d\S*|"
    r"\b(?:at least|minimum(?: of)?) \S+(?: v?\d\S*)?|"
    r"\b(?:before|until|instead of|rather than|older than|newer than) \S+(?: v?\d\S*)?"
)
_MESSAGE = re.compile(
    r'File ".*|\[bt\].*|\b\w*(?:Error|ERROR|Warning|Exception):.*|^.*0x[0-9a-f]{8}.*'
)
_MARKUP = re.compile(r"~~.*?~~|(?<!\S)~\S+~|[*`]|\\(?=_)|^\s*#+ |<!--.*?-->|</?(?:br|p|li|b|code)>")
# These ways of stating a version parse as Python, so they end up in code blocks.
_IN_CODE = re.compile(
    r"[\w-]+ ?==? ?\d+\.\d+\.[\w.+]+|[\w-]+==\d[\w.+]*|.*__version__.*"
    r"|\s*#.*(?i:version|commit|tested|environment).*"
)
_VERSION_QUERY = re.compile(
    r"(?<![\w+-])([\w+-]+)(?:\.__version__| --?version| -V)\W*(?:#\W*(\d.*))?$"
)
_LABEL = re.compile(r"[\w ]{0,30}(?:version|commit|hash|commit id)\W*$|[\w +-]{1,20}:$", re.I)
_FIELD = re.compile(r"\W*(?:version(?:_id)?|release) ?[:=]", re.I)


@dataclass(frozen=True)
class Sentence:
    """A clause of a report that may state a version, with the kind of section that it is in."""

    text: str
    line: Line
    place: Place
    reply: bool
    is_pasted: bool  # The text is from a code fence, where most lines are program output.

    def claim(self, subject: str, value: str, weight: Weight, doubt: str | None = None) -> Claim:
        return Claim(subject, value, self.line, weight, self.reply, doubt)

    def weight_at(self, position: int) -> Weight:
        """Return how reliable a version is if its software is named at `position` in the text."""
        if self.place == "title":
            return Weight.TITLE
        if self.place == "environment":
            return Weight.ENVIRONMENT
        leads = re.fullmatch(r"\W*(?:[\w ]{1,25}[:|]\W*)?", self.text[:position])
        # A sentence may start with a name and still be prose: "ONNX 1.9 added this operator".
        if leads and (re.search(r"[:=|]", self.text) or len(self.text) < 40):
            return Weight.LISTED
        return Weight.IN_USE if _IN_USE.search(self.text) else Weight.PASSING


def sentences(report: Report) -> Iterator[Sentence]:
    """Yield the reporter's clauses that may state the versions with which the failure happens."""
    title = report.title.line if report.title else None
    # An unmarked first line serves as the title, but may be a statement like any other.
    if title and not re.match(r"# |Title:|Subject:|\[", title.text):
        title = None
    rows = [
        (line, block)
        for block in report.blocks
        if not block.by_another
        for line in block.lines
        if line.text.strip() and (block.kind != "code" or _IN_CODE.fullmatch(line.text[:200]))
    ]
    # A console transcript's input and output are in separate blocks, so restore the line order.
    rows.sort(key=lambda row: row[0].number)
    texts = _with_labels([Line(line.number, _plain(line.text)) for line, _ in rows])
    for (line, block), text in zip(rows, texts, strict=True):
        place = "title" if title and line.number == title.number else _place_of(block)
        if place != "title":
            text = _MESSAGE.sub("", text)
        for clause in _CLAUSE.split(_FORMERLY.sub("", text)):
            clause = re.sub(r"\([^()]*\)", _unless_contrast, clause)
            if clause.strip() and not _CONTRAST.search(clause):
                clause = _MOVED_FROM.sub(r"\1to", _BOUND.sub("", clause))
                yield Sentence(clause, line, place, block.reply, block.kind != "prose")


def _place_of(block: Block) -> Place:
    if _ENVIRONMENT.search(block.heading) and len(block.heading) < 40:
        return "environment"
    return "result" if block.kind == "output" or _RESULT.search(block.heading) else "text"


def _plain(text: str) -> str:
    """Return a line without markup, CJK text or misleading versions, or "" for a version banner."""
    text = unicodedata.normalize("NFKC", text[:LONG_LINE]).replace("\u7248\u672c", " version ")
    # Chinese has no spaces, so its words would run into the names and numbers between them.
    text = re.sub(r"[\u2e80-\u9fff\uac00-\ud7af]+", " ", text)
    text = without_noise(_MARKUP.sub("", text).strip())
    return "" if is_banner(text) else text


def _with_labels(lines: list[Line]) -> Iterator[str]:
    """Yield each line's text, prefixing a value that is alone on its line with its label.

    The label comes from the line above, a table's header, or a command such as `gcc --version`.
    """
    label = named = ""
    columns: list[str] = []
    query_line = None
    for line in lines:
        text = line.text
        # Further down, a number may be anything that the script printed.
        if query_line and line.number != query_line + 1:
            label = ""
        cells = [cell.strip() for cell in text.strip("|").split("|")] if "|" in text else []
        names = list(SUBJECT.finditer(text))
        if query := _VERSION_QUERY.search(text):
            is_alone = text.count("__version__") < 2 and query_line != line.number - 1
            label, query_line = f"{query[1]} version:" if is_alone else "", line.number
            yield f"{query[1]} version: {query[2]}" if query[2] else ""
            continue
        query_line = None
        if len(cells) == len(columns) > 1 and re.search(r"\d", text):
            text = "; ".join(f"{name}: {cell}" for name, cell in zip(columns, cells, strict=True))
        elif label and re.match(r"""[-\s'"]*v?[0-9a-f]*\d|\W*https://github""", text):
            text = f"{label} {text}"
        elif named and not names and _FIELD.match(text):
            text = f"{named} {text}"
        if not re.fullmatch(r"[-|: ]+", text):
            columns = cells if len(names) > 1 and not re.search(r"\d", text) else []
        alone = len(names) == 1 and len(text) < 32 and not re.search(r"\d", text)
        named = names[0][0] if alone else ""
        is_label = _LABEL.match(text.lstrip("- ")) or text.strip("- ") == named
        label = text if is_label else ""
        yield text


def _unless_contrast(aside: re.Match[str]) -> str:
    """Return a matched parenthesis unchanged, or "" if it is about some other version."""
    return "" if _CONTRAST.search(aside[0]) or re.match(r"\((after|since) ", aside[0]) else aside[0]
