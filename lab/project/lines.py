"""TVM's two lines of development.

From 2023-04-01 to 2024-01-21 the first parents of main are the `unity` branch, the only one with
Relax. What was called main at that time hangs from the merge that ended it.
"""

import datetime
from dataclasses import dataclass

from lab.history.git import Git

RELAX = "python/tvm/relax"
_UNITY_MERGE = "e4b1d684b45655fa9d76e0fb244e6c4fcba66c1f"

Line = dict[str, datetime.date]  # first parents with their days in UTC, oldest first


@dataclass(frozen=True)
class Lines:
    main: Line  # what was called main on each day
    unity: Line  # from the first commit to the branch's last; empty if there never was one
    # What a user of Relax had on each day: `unity`, and main once that had been merged.
    with_relax: Line


def read_lines(git: Git, tip: str) -> Lines:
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
    """The line's tip at the end of that day."""
    return next((commit for commit in reversed(line) if line[commit] <= day), None)


def has_relax(git: Git, commit: str) -> bool:
    return git.ask("cat-file", "-e", f"{commit}:{RELAX}") is not None


def has_relay(git: Git, commit: str) -> bool:
    return git.ask("cat-file", "-e", f"{commit}:python/tvm/relay") is not None


def _merge_into_relax(git: Git, tip: str) -> str | None:
    """In a history that was rewritten, the last merge of a line with no Relax into one with it."""
    merges = git("rev-list", "--first-parent", "--merges", tip, "--").split()
    for merge in merges:
        if not has_relax(git, f"{merge}^1"):
            break
        if not has_relax(git, f"{merge}^2"):
            return merge
    return None
