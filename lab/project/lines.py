"""Reconstruct TVM's two lines of development, `main` and `unity`.

From 2023-04-01 to 2024-01-21, the first-parent history of main is really the `unity` branch, the
only branch that had Relax. The commits that were called main at that time are reached through the
second parent of the merge that ended this period.
"""

import datetime
from dataclasses import dataclass

from lab.history.git import Git

RELAX = "python/tvm/relax"
_UNITY_MERGE = "e4b1d684b45655fa9d76e0fb244e6c4fcba66c1f"

# A line maps each commit of a first-parent history to its date in UTC, oldest first.
Line = dict[str, datetime.date]


@dataclass(frozen=True)
class Lines:
    """The commits of TVM's `main` and `unity` branches, as their users saw them at the time."""

    main: Line  # the branch that was called main on each day
    unity: Line  # from TVM's first commit to unity's last; empty if there was no such branch
    # The commits that Relax users had: `unity` until it was merged, and main afterwards.
    with_relax: Line


def read_lines(git: Git, tip: str) -> Lines:
    """Separate the history of `tip` into the `main` and `unity` lines."""
    first = first_parents(git, tip)
    merge = _UNITY_MERGE if _UNITY_MERGE in first else _merge_into_relax(git, tip)
    if merge is None:
        return Lines(first, {}, first)
    items = list(first.items())
    place = list(first).index(merge)
    return Lines(first_parents(git, f"{merge}^2") | dict(items[place:]), dict(items[:place]), first)


def first_parents(git: Git, tip: str) -> Line:
    listed = git("rev-list", "--first-parent", "--reverse", "--timestamp", tip, "--")
    return {
        commit: datetime.datetime.fromtimestamp(int(time), datetime.UTC).date()
        for time, commit in map(str.split, listed.splitlines())
    }


def on_day(line: Line, day: datetime.date) -> str | None:
    """Return the line's latest commit at the end of `day`, or None if the line starts later."""
    return next((commit for commit in reversed(line) if line[commit] <= day), None)


def has_relax(git: Git, commit: str) -> bool:
    return git.ask("cat-file", "-e", f"{commit}:{RELAX}") is not None


def has_relay(git: Git, commit: str) -> bool:
    return git.ask("cat-file", "-e", f"{commit}:python/tvm/relay") is not None


def _merge_into_relax(git: Git, tip: str) -> str | None:
    """Find the merge of main into unity in a rewritten history, where its hash is different.

    Return the last merge of a branch without Relax into a branch with Relax, or None.
    """
    merges = git("rev-list", "--first-parent", "--merges", tip, "--").split()
    for merge in merges:
        if not has_relax(git, f"{merge}^1"):
            break
        if not has_relax(git, f"{merge}^2"):
            return merge
    return None
