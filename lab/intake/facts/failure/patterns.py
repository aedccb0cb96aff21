"""Patterns for text as people paste it: cut short, wrapped, marked up and respaced."""

import re

from lab.intake.report import Line
from lab.outcome.signature import masked

# Further on, messages tend to quote the program.
_MESSAGE_LENGTH = 200
# A bracket this far in opens shapes or code, which print differently from version to version.
_BEFORE_DATA = 110
# What the reporter left out, and a template's arguments that a browser took for a tag.
_GAP = re.compile(r"[\[(]?\.{3,}[\])]?|: :")
_LOG_PREFIX = re.compile(
    r"^(?:\[\d\d:\d\d:\d\d\] \S+(?:: |$)|[\w.]*Error: +)+|^.*?(?=Check failed: )"
)
# Where TVM puts two spaces, or mail a line break.
_JOINT = re.compile(r"(?<=[:)])\s+|\s{2,}|\n")
# What a reporter wrote beside a line.
REMARK = re.compile(r"\s+(?:#+ |<[-=]+ |\u2190|// |\((?i:expected|should|wrong|correct)\b).*")
# The failure is told to be absent, or is another program's.
_DENIED = re.compile(
    r"(?:\b(?:no|not|never|without|instead of|rather than|avoid\w*|should|would)\b|n't)"
    r"(?:\W+\w+){0,3}\W*$",
    re.I,
)


def pattern_of(message: str) -> str | None:
    """It has no anchors: people cut a message at either end, and TVM adds to its start."""
    message = REMARK.sub("", _LOG_PREFIX.sub("", message))
    if len(message) > _MESSAGE_LENGTH:
        message = message[:_MESSAGE_LENGTH].rsplit(" ", 1)[0]
    message = message[:_BEFORE_DATA] + re.split(r"[\[{](?!['\"])", message[_BEFORE_DATA:])[0]
    pieces = (piece.strip(" :;.\n") for piece in _GAP.split(message)[:3])
    patterns = (r"\s+".join(map(masked, _JOINT.split(piece))) for piece in pieces if piece)
    pattern = r"[\s\S]*?".join(patterns)
    # A compiler's quotation marks are curly, and the report's have been straightened.
    return (pattern.replace("'", ".") if "error: " in message else pattern) or None


def affirmed(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """The first match that its clause does not deny, as "it does not hang" does."""
    for found in pattern.finditer(text):
        if not _DENIED.search(re.split(r"[.,;:] | but ", text[: found.start()][-80:])[-1]):
            return found
    return None


def saying(pattern: re.Pattern[str], lines: list[Line]) -> Line | None:
    return next((line for line in lines if affirmed(pattern, line.text)), None)
