"""Splits a discussion thread into posts, and identifies their authors where the text names them."""

import re
from dataclasses import dataclass, field

from lab.intake.report import Line
from lab.intake.text.mail import NOTIFICATION

FENCE = re.compile(r"^\s*(?:[-*] |\d+\. )?(`{3,}|~{3,})\s*([^`]*)$")
# A forum shows each post's number, either alone on a line or after the author and the time.
_NUMBERED = re.compile(r"^(?:(\S+).{0,60}\d(?:am|pm) +)?#(\d{1,3})$")
# A byline, such as "ann commented on Feb 3", starts a post on a web page or in a saved thread.
BYLINE = re.compile(
    r"^[*@]*([\w\[\]-]+)\**\W{1,3}(?:(opened|description)|comment(?:ed)?|replied)\b"
    r"(?: this issue)?(?: on)?\W{1,3}"
    r"(?:20\d\d-\d\d-\d\d|[A-Z][a-z]{2,8} \d|\d\d? \w+|last \w+|yesterday).{0,30}$"
)


@dataclass
class Post:
    author: str | None = None
    is_reply: bool = False
    lines: list[Line] = field(default_factory=list)


def split_posts(lines: list[Line]) -> list[Post]:
    """Split a thread into posts. The first is the opening post and includes any text above it."""
    posts = [Post()]
    number, fenced, begun = None, False, False
    for line in lines:
        fenced ^= bool(FENCE.match(line.text))
        numbered = None if fenced else _NUMBERED.match(line.text)
        # `#2` is also a comment, so it starts a post only in a text that had a `#1`.
        if numbered and (int(numbered[2]) > number if number else numbered[2] == "1"):
            author, is_reply, number = numbered[1], number is not None, int(numbered[2])
        elif NOTIFICATION.match(line.text):
            author, is_reply = line.text.split()[0], begun
        elif byline := BYLINE.match(line.text):
            # GitHub's page also labels the opening post "commented", right below "opened".
            is_reply = not byline[2] and _has_body(posts[-1].lines)
            author, fenced = byline[1], False
        else:
            posts[-1].lines.append(line)
            continue
        if is_reply:
            posts.append(Post(is_reply=True))
        posts[-1].author, begun = author, True
        posts[-1].lines.append(Line(line.number, "---") if line.text[0] == "#" else line)
    return posts


def _has_body(lines: list[Line]) -> bool:
    """Return whether a post's lines contain more than a title, labels and a byline."""
    bylines = [index for index, line in enumerate(lines) if BYLINE.match(line.text)]
    non_blank = sum(bool(line.text.strip()) for line in lines[bylines[-1] + 1 if bylines else 0 :])
    return non_blank > (0 if bylines else 4)
