"""Finds the line of a report that quotes an error message, in whole or in part."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

_WORD = re.compile(r"\w+(?:\.\w+)*")
_LEAST_WORDS = 3
# What follows the last word of a quotation, and what comes before its first. A colon or an opening
# quotation mark would mean that the quotation goes on.
_CLOSES = re.compile(r"""\S*$|\S*[`"'.!*](?:[\s,;)]|$)|\s*(?:\.{3}|\u2026)""")
_OPENS = re.compile(r"""(?:^\W*|[\s(][`"'*]+|[:\]] +[`"'*]*|(?:\.{3}|\u2026) *)$""")
# Where a message can be cut without changing what it says.
_BREAK = re.compile(r"""[`"')\]]*(?:[.:,;] | [:(]|\.?$)""")


def line_quoting(message: str, lines: Iterable[str]) -> str | None:
    """Return the first of `lines` that quotes one line of an error, or None.

    Numbers and punctuation may differ. A quotation may stop before the message does, or the other
    way round, but the two may not go on in different words: "no rule for Loop" is no quotation of
    "no rule for Let".
    """
    words = list(_WORD.finditer(message))
    matcher = SequenceMatcher(b=_comparable(words), autojunk=False)
    for line in lines:
        theirs = list(_WORD.finditer(line))
        matcher.set_seq1(_comparable(theirs))
        at, own, size = matcher.find_longest_match()
        shared = [word[0] for word in words[own : own + size]]
        is_named = own == 0 and size == len(words) == 2 and shared[0].endswith("Error")
        if sum(not word[0].isdigit() for word in shared) < _LEAST_WORDS and not is_named:
            continue
        before, after = line[: theirs[at].start()], line[theirs[at + size - 1].end() :]
        rest = message[words[own + size - 1].end() :]
        starts = own == 0 or _OPENS.search(before) or message[: words[own].start()].endswith(": ")
        # A sentence may go on after a part of the message: "Check failed: a < b when x is empty".
        is_cut = _BREAK.match(rest) and re.match(r" +[a-z]", after)
        ends = own + size == len(words) or _CLOSES.match(after) or is_cut
        if starts and ends and " " in message[words[own].start() : len(message) - len(rest)]:
            return line
    return None


def _comparable(words: Iterable[re.Match[str]]) -> list[str]:
    return ["0" if word[0][0].isdigit() else word[0].lower() for word in words]
