"""Extracts a report from an email, undoing MIME encoding, Apache's footers and line wrapping."""

import email
import email.policy
import re

from lab.intake.report import Line

_HEADER = re.compile(
    r"^(?:From|To|Subject|Date|Message-ID|MIME-Version|Content-Type):", re.I | re.M
)
NOTIFICATION = re.compile(
    r"^\S+ (opened a new|commented on|edited a comment on|closed) (?:issue|pull request),? #\d+"
)
_FOOTER = "This is an automated message from the Apache Git Service"
# Apache's notification service indents the reporter's text by this margin.
_MARGIN = "   "


def decode_email(text: str) -> str:
    """Return the subject, date and plain-text body of a raw email, or other text unchanged."""
    head = re.split(r"\r?\n\r?\n", text[:65536], maxsplit=1)[0]
    if len(_HEADER.findall(head)) < 2 or not re.match(r"From |[\w-]+: ", text):
        return text
    if not re.search(r"^Content-(?:Type|Transfer-Encoding):", head, re.I | re.M):
        return text
    try:
        message = email.message_from_bytes(text.encode(), policy=email.policy.default)
        body = message.get_body(("plain",))
        if body is None:
            return text
        headers = [f"{name}: {message[name]}" for name in ("Subject", "Date") if message[name]]
        return "\n".join([*headers, "", body.get_content()])
    except (LookupError, ValueError):
        return text


def clean_notification(lines: list[Line]) -> list[Line]:
    """Return an Apache notification email without its footers, margin and soft line breaks.

    Lines that are not from such an email are returned unchanged.
    """
    if not any(NOTIFICATION.match(line.text) or _FOOTER in line.text for line in lines):
        return lines
    lines = _without_footers(lines)
    body = [line for line in lines if line.text.strip() and not _is_header(line.text)]
    indented = sum(line.text.startswith(_MARGIN) for line in body)
    fences = [line.text for line in body if line.text.lstrip().startswith("```")]
    has_margin = fences[0].startswith(_MARGIN) if fences else indented > len(body) / 2
    return _rejoin_wrapped(lines) if has_margin else lines


def _is_header(text: str) -> bool:
    """Return whether a line is an email header or a line that Apache's service adds at the top."""
    return bool(NOTIFICATION.match(text) or _HEADER.match(text) or text.startswith("URL: "))


def _without_footers(lines: list[Line]) -> list[Line]:
    kept: list[Line] = []
    in_footer = False
    for line in lines:
        if _FOOTER in line.text:
            in_footer = True
            while kept and not kept[-1].text.strip("- "):
                kept.pop()
        elif NOTIFICATION.match(line.text):
            in_footer = False
        if not in_footer:
            kept.append(line)
    return kept


def _rejoin_wrapped(lines: list[Line]) -> list[Line]:
    """Remove the margin of an Apache notification email, and rejoin the lines that it wrapped.

    Every line that the reporter wrote has the margin, so a line without it continues the last.
    """
    result: list[Line] = []
    in_body = False
    for line in lines:
        if line.text.startswith(_MARGIN):
            in_body = True
            result.append(Line(line.number, line.text.removeprefix(_MARGIN)))
        elif in_body and line.text.strip() and not _is_header(line.text):
            head = result[-1]
            gap = "" if head.text.endswith(" ") or not head.text else " "
            result[-1] = Line(head.number, head.text + gap + line.text)
        else:
            in_body = False
            result.append(line)
    return result
