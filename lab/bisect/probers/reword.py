"""Notice a failure that is the bug in other words. Pure."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from lab.outcome.model import Outcome
from lab.outcome.signature import message_pattern

# The share of words that two messages must have in common. Fewer will do if they are raised in the
# same function.
_ALIKE, _ALIKE_IN_ONE_PLACE = 0.6, 0.3


def covering_match(bug: Outcome, others: Iterable[Outcome]) -> str | None:
    """A pattern for `bug` and those of `others` that look like it reworded; None if none do."""
    alike = [bug, *(other for other in others if _is_rewording(bug, other))]
    patterns = dict.fromkeys(message_pattern(outcome.message or "") for outcome in alike)
    # --match searches the output, where a message follows its exception's name.
    unanchored = [pattern.removeprefix(r"^\s*") for pattern in patterns if pattern]
    return "|".join(unanchored) if len(unanchored) > 1 else None


def _is_rewording(bug: Outcome, other: Outcome) -> bool:
    same_ending = (bug.kind, bug.statement) == (other.kind, other.statement)
    if not (same_ending and bug.message and other.message):
        return False
    likeness = SequenceMatcher(None, _words(bug.message), _words(other.message)).ratio()
    one_place = [f.function for f in bug.frames[-1:]] == [f.function for f in other.frames[-1:]]
    return likeness >= (_ALIKE_IN_ONE_PLACE if one_place else _ALIKE)


def _words(message: str) -> list[str]:
    return re.findall(r"[a-z]+", message[:500].lower())
