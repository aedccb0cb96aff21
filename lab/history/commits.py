"""Reading commits and trees out of git. Every commit named here is a full hash."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from lab.history.git import Git
from lab.project.layout import Entry, Fingerprint, Tally

_FIELDS = "--format=%H%x00%P%x00%ct%x00%an%x00%s"
_ABSENT = "000000"


@dataclass(frozen=True)
class Commit:
    hash: str
    parents: tuple[str, ...]
    date: datetime  # when it was committed, UTC
    author: str
    subject: str

    @property
    def pull_request(self) -> int | None:
        match = re.search(r"\(#(\d+)\)\s*$", self.subject)
        return int(match[1]) if match else None


@dataclass(frozen=True)
class CommitDiff:
    """A commit, the paths in which it differs from its first parent, and its fingerprint."""

    commit: Commit
    paths: tuple[str, ...]
    fingerprint: Fingerprint


def read_commit(git: Git, commit: str) -> Commit:
    return _commit(iter(git("log", "-1", "-z", _FIELDS, commit, "--").split("\0")))


def read_tree(git: Git, commit: str) -> list[Entry]:
    entries = []
    for line in git("ls-tree", "-r", "-z", commit).split("\0")[:-1]:
        details, path = line.split("\t", 1)
        mode, _, object_id = details.split()
        entries.append(Entry(path, mode, object_id))
    return entries


def read_changes(git: Git, old: str | None, new: str, limit: int | None = None) -> list[CommitDiff]:
    """The first parents of `new` that `old` does not reach, oldest first, ending in `new`."""
    output = git(
        "log",
        *("--first-parent", "--diff-merges=first-parent", "--root", "--ignore-submodules=none"),
        *("--raw", "--no-renames", "--no-abbrev", "-z", _FIELDS),
        *([f"--max-count={limit}"] if limit else []),
        f"{old}..{new}" if old else new,
        "--",
    )
    tally = Tally(read_tree(git, new))
    changes = []
    for commit, diff in _split_log(output):
        changes.append(
            CommitDiff(commit, tuple(after.path for _, after in diff), tally.fingerprint())
        )
        # The log runs backwards, so undoing the diff gives the next commit's tree.
        for before, after in diff:
            if after.mode != _ABSENT:
                tally.remove(after)
            if before.mode != _ABSENT:
                tally.add(before)
    return changes[::-1]


def _split_log(output: str) -> list[tuple[Commit, list[tuple[Entry, Entry]]]]:
    log: list[tuple[Commit, list[tuple[Entry, Entry]]]] = []
    fields = iter(output.split("\0")[:-1])
    for field in fields:
        field = field.lstrip("\n")
        if field.startswith(":"):
            old_mode, new_mode, old_id, new_id, _ = field[1:].split()
            path = next(fields)
            log[-1][1].append((Entry(path, old_mode, old_id), Entry(path, new_mode, new_id)))
        else:
            log.append((_commit(fields, field), []))
    return log


def _commit(fields: Iterator[str], first: str | None = None) -> Commit:
    return Commit(
        hash=first or next(fields),
        parents=tuple(next(fields).split()),
        date=datetime.fromtimestamp(int(next(fields)), UTC),
        author=_printable(next(fields)),
        subject=_printable(next(fields)),
    )


def _printable(text: str) -> str:
    """Git does not promise UTF-8, and JSON cannot hold what is not."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
