"""Builds and applies regular expressions for text that was cut, wrapped or respaced when pasted."""

import re

from lab.intake.report import Line
from lab.outcome.signature import masked
from lab.outcome.values import TRAILING_NOTE

# Messages are cut to this length, because the rest tends to quote the program.
_MAX_MESSAGE_LENGTH = 200
# A bracket after this many characters starts shapes or code, which print differently from version
# to version.
_CUT_BRACKETS_AFTER = 110
# This matches an ellipsis where the reporter left text out, and the gap left where a browser
# mistook C++ template arguments for an HTML tag.
_GAP = re.compile(r"[\[(]?\.{3,}[\])]?|: :")
_LOG_PREFIX = re.compile(
    r"^(?:\[\d\d:\d\d:\d\d\] \S+(?:: |$)|[\w.]*Error: +)+|^.*?(?=Check failed: )"
)
# At these places the whitespace varies: TVM may print two spaces, or email may break the line.
_VARIABLE_SPACE = re.compile(r"(?<=[:)])\s+|\s{2,}|\n")
# After these words, a failure is said not to happen, or belongs to another program.
_NEGATION = re.compile(
    r"(?:\b(?:no|not|never|without|instead of|rather than|avoid\w*|should|would)\b|n't)"
    r"(?:\W+\w+){0,3}\W*$",
    re.I,
)


def pattern_of(message: str) -> str | None:
    """Return a regular expression for a pasted error message, or None if nothing usable is left.

    Numbers, addresses and paths are masked. The pattern is not anchored, because people cut a
    message at either end and TVM adds text to its start.
    """
    message = TRAILING_NOTE.sub("", _LOG_PREFIX.sub("", message))
    if len(message) > _MAX_MESSAGE_LENGTH:
        message = message[:_MAX_MESSAGE_LENGTH].rsplit(" ", 1)[0]
    message = (
        message[:_CUT_BRACKETS_AFTER]
        + re.split(r"[\[{](?!['\"])", message[_CUT_BRACKETS_AFTER:])[0]
    )
    pieces = (piece.strip(" :;.\n") for piece in _GAP.split(message)[:3])
    patterns = (r"\s+".join(map(masked, _VARIABLE_SPACE.split(piece))) for piece in pieces if piece)
    pattern = r"[\s\S]*?".join(patterns)
    # A compiler prints curly quotes, but lab has straightened the quotes in the report.
    return (pattern.replace("'", ".") if "error: " in message else pattern) or None


def find_unnegated(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """Return the first match of `pattern`, skipping negated ones as in "it does not hang"."""
    for found in pattern.finditer(text):
        if not _NEGATION.search(re.split(r"[.,;:] | but ", text[: found.start()][-80:])[-1]):
            return found
    return None


def line_stating(pattern: re.Pattern[str], lines: list[Line]) -> Line | None:
    """Return the first line in which `pattern` matches without being negated, or None."""
    return next((line for line in lines if find_unnegated(pattern, line.text)), None)
