"""Parses the text of a bug report, in any supported format, into a `Report`."""

import datetime
import re
from contextlib import suppress
from itertools import takewhile

from lab.intake.report import Found, Line, Report
from lab.intake.text import mail
from lab.intake.text.blocks import split_blocks
from lab.intake.text.lines import plain_text, split_lines, unquote
from lab.intake.text.notebook import read_notebook
from lab.intake.text.posts import BYLINE

# The title, URL and date are read only from this many lines at the top, because links further down
# refer to other reports.
_HEAD_LINES = 14
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DATES = (
    r"(?P<year>20\d\d)[-/](?P<month>\d\d)[-/](?P<day>\d\d)",
    rf"\b(?P<day>\d\d?) {_MONTH},? (?P<year>20\d\d)",
    rf"\b{_MONTH} (?P<day>\d\d?),? (?P<year>20\d\d)",
)
_DATED = re.compile(
    r"^\W*(?:date|sent|created(?:[ _]at)?|posted|opened)\b|\bopened (?:this|on)\b|\bwrote:$"
    r"|\d(?:am|pm)\b|\d\d:\d\d:\d\d [-+]\d{4}$",
    re.I,
)
_URL = re.compile(r"^(?:(?:URL|Link|Source): *)?(https?://\S+/(?:issues|pull|t)/[^\s#]+)\S*$", re.I)
_SECTION = re.compile(r"description|expected|actual|environment|summary|steps|problem|hi\b", re.I)


def clean_lines(text: str) -> list[Line]:
    """Return a report's numbered lines, with email encoding and `>` quoting removed."""
    lines = split_lines(text.replace("\ufeff", ""))
    # A no-break space after `>` is part of the quote mark.
    lines = unquote([Line(line.number, line.text.replace("\xa0", " ")) for line in lines])
    return split_lines(mail.decode_email("\n".join(line.text for line in lines)))


def read_report(lines: list[Line]) -> Report:
    """Split a report's lines into blocks, and read its title, URL and date from the top."""
    report = read_notebook(lines)
    if report is None:
        lines = mail.clean_notification(
            [Line(line.number, plain_text(line.text)) for line in lines]
        )
        report = Report(split_blocks([Line(line.number, line.text.rstrip()) for line in lines]))
    head = []
    for block in report.blocks:
        if block.kind != "prose" or block.reply:
            break
        head += [Line(line.number, line.text.strip()) for line in block.lines if line.text.strip()]
    head = [line for line in head[:_HEAD_LINES] if len(line.text) < 400]
    report.title, report.url, report.date = _title(head), _url(head), _date(head)
    return report


def _title(head: list[Line]) -> Found[str] | None:
    for line in head:
        if labelled := re.match(r"(?:Subject|Title): *(.+)", line.text):
            title = re.sub(r"^.* opened a new issue,? #\d+: *|^\[I\] *| *\[tvm\]$", "", labelled[1])
            return Found(title, line) if title else None
    # A saved web page has the site's navigation text above the title.
    for line in takewhile(lambda line: not BYLINE.match(line.text), head[:4]):
        if line.text.startswith("# ") and not _SECTION.match(line.text[2:]):
            return Found(line.text[2:], line)
    if not head or mail.NOTIFICATION.match(head[0].text) or head[0].text.startswith("##"):
        return None
    title = head[0].text.removeprefix("# ")
    if _SECTION.match(title) or re.match(r"[\w ]+: |https?:|\W*$", title) or len(title) > 140:
        return None
    return Found(title, head[0])


def _url(head: list[Line]) -> Found[str] | None:
    for index, line in enumerate(head):
        address = _URL.match(line.text)
        if address and (index < 3 or not line.text.startswith("http")):
            return Found(address[1], line)
    return None


def _date(head: list[Line]) -> Found[datetime.date] | None:
    for line in head:
        if not _DATED.search(line.text) and not BYLINE.match(line.text):
            continue
        for pattern in _DATES:
            if parts := re.search(pattern, line.text, re.I):
                name = parts["month"].lower()
                month = _MONTHS.index(name) + 1 if name in _MONTHS else int(name)
                with suppress(ValueError):
                    return Found(datetime.date(int(parts["year"]), month, int(parts["day"])), line)
    return None
