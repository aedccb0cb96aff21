"""Detect failures that look like the same bug with a reworded message. This module does no I/O."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from lab.outcome.model import Outcome
from lab.outcome.signature import message_pattern

# Two messages count as the same if they share this fraction of their words. The threshold is lower
# for messages that are raised in the same function.
_MIN_SIMILARITY, _MIN_SIMILARITY_IN_SAME_FUNCTION = 0.6, 0.3


def pattern_for_rewordings(bug: Outcome, others: Iterable[Outcome]) -> str | None:
    """Return a `--match` pattern that matches `bug` and its apparent rewordings among `others`.

    Return None if no outcome in `others` looks like a rewording of `bug`.
    """
    alike = [bug, *(other for other in others if _is_rewording(bug, other))]
    patterns = dict.fromkeys(message_pattern(outcome.message or "") for outcome in alike)
    # --match searches the output, where a message follows its exception's name.
    unanchored = [pattern.removeprefix(r"^\s*") for pattern in patterns if pattern]
    return "|".join(unanchored) if len(unanchored) > 1 else None


def _is_rewording(bug: Outcome, other: Outcome) -> bool:
    same_ending = (bug.kind, bug.statement) == (other.kind, other.statement)
    if not (same_ending and bug.message and other.message):
        return False
    similarity = SequenceMatcher(None, _words(bug.message), _words(other.message)).ratio()
    same_function = [f.function for f in bug.frames[-1:]] == [f.function for f in other.frames[-1:]]
    return similarity >= (_MIN_SIMILARITY_IN_SAME_FUNCTION if same_function else _MIN_SIMILARITY)


def _words(message: str) -> list[str]:
    return re.findall(r"[a-z]+", message[:500].lower())
