"""Find a small subset of a list that still fails (delta debugging). This module does no I/O."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def minimise(items: Sequence[T], attempt: Callable[[list[T]], Sequence[T] | None]) -> list[T]:
    """Return a failing subset of `items` from which no single item can be removed.

    Halves are removed first, then quarters, and so on. `attempt` receives the items to keep. It
    returns None if the failure disappears, and otherwise the items that it actually kept, which may
    include extra items that the requested ones depend on.
    """
    kept = list(items)
    size = (len(kept) + 1) // 2
    while kept:
        before = len(kept)
        # Work backwards, since later items depend on earlier ones.
        end = len(kept)
        while end > 0:
            start = max(end - size, 0)
            result = attempt(kept[:start] + kept[end:])
            if result is not None:
                kept = list(result)
            end = start
        if size == 1 and len(kept) == before:
            break
        size = max(min(size + 1, len(kept) + 1) // 2, 1)
    return kept
