"""Takes the envelope off a mail: encodings, Apache's notification text, and its wrapping."""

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
# Apache's service indents what the reporter wrote by this much.
_MARGIN = "   "


def decoded(text: str) -> str:
    """A raw mail as its subject, date and plain body. Any other text is returned as it is."""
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


def without_envelope(lines: list[Line]) -> list[Line]:
    """The lines of a notification without its footers, margin and soft line breaks."""
    if not any(NOTIFICATION.match(line.text) or _FOOTER in line.text for line in lines):
        return lines
    lines = _without_footers(lines)
    body = [line for line in lines if line.text.strip() and not _is_envelope(line.text)]
    indented = sum(line.text.startswith(_MARGIN) for line in body)
    fences = [line.text for line in body if line.text.lstrip().startswith("```")]
    has_margin = fences[0].startswith(_MARGIN) if fences else indented > len(body) / 2
    return _unflow(lines) if has_margin else lines


def _is_envelope(text: str) -> bool:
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


def _unflow(lines: list[Line]) -> list[Line]:
    """Every line that the reporter wrote has the margin, so a line without it was wrapped."""
    result: list[Line] = []
    in_body = False
    for line in lines:
        if line.text.startswith(_MARGIN):
            in_body = True
            result.append(Line(line.number, line.text.removeprefix(_MARGIN)))
        elif in_body and line.text.strip() and not _is_envelope(line.text):
            head = result[-1]
            gap = "" if head.text.endswith(" ") or not head.text else " "
            result[-1] = Line(head.number, head.text + gap + line.text)
        else:
            in_body = False
            result.append(line)
    return result
