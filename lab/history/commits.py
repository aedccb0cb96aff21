"""Read commits, trees and files from git. Every `commit` argument here is a full hash."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from lab.history.git import Git

_FIELDS = "--format=%H%x00%P%x00%ct%x00%an%x00%s"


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
class TreeEntry:
    """A file or a submodule in a git tree."""

    path: str
    mode: str
    id: str

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"

    @property
    def exists(self) -> bool:
        """Whether the entry is real, rather than git's placeholder for an added or deleted path."""
        return self.mode != "000000"


# For each changed path, its entry before and after the change.
Diff = list[tuple[TreeEntry, TreeEntry]]


def read_commit(git: Git, commit: str) -> Commit:
    return _commit(*git("log", "-1", "-z", _FIELDS, commit, "--").split("\0")[:5])


def read_commits(git: Git, commits: Sequence[str]) -> list[Commit]:
    """Return the commits in the order given, read by one git process."""
    listing = "".join(f"{commit}\n" for commit in commits)
    output = (
        git("log", "--no-walk=unsorted", "--stdin", "-z", _FIELDS, stdin=listing) if commits else ""
    )
    fields = output.split("\0")[:-1]
    return [_commit(*fields[at : at + 5]) for at in range(0, len(fields), 5)]


def read_tree(git: Git, commit: str) -> list[TreeEntry]:
    entries = []
    for line in git("ls-tree", "-r", "-z", commit).split("\0")[:-1]:
        details, path = line.split("\t", 1)
        mode, _, object_id = details.split()
        entries.append(TreeEntry(path, mode, object_id))
    return entries


def read_blobs(git: Git, names: Iterable[str]) -> dict[str, str]:
    """Return the text of each named file, keyed by its name. Files that do not exist are omitted.

    A name is a blob's hash or has the form `COMMIT:PATH`.
    """
    with git.blobs() as read:
        return {x: data.decode(errors="replace") for x in names if (data := read(x)) is not None}


def read_log(
    git: Git, revisions: Iterable[str], paths: Iterable[str] = ()
) -> list[tuple[Commit, Diff]]:
    """Return the commits in `revisions`, newest first, each with its first-parent diff."""
    output = git(
        *("log", "--diff-merges=first-parent", "--root", "--ignore-submodules=none"),
        *("--raw", "--no-renames", "--no-abbrev", "-z", _FIELDS, *revisions, "--", *paths),
    )
    log: list[tuple[Commit, Diff]] = []
    fields = iter(output.split("\0")[:-1])
    for field in fields:
        field = field.lstrip("\n")
        if field.startswith(":"):
            old_mode, new_mode, old_id, new_id, _ = field[1:].split()
            path = next(fields)
            log[-1][1].append(
                (TreeEntry(path, old_mode, old_id), TreeEntry(path, new_mode, new_id))
            )
        else:
            log.append((_commit(field, *islice(fields, 4)), []))
    return log


def _commit(commit: str, parents: str, seconds: str, author: str, subject: str) -> Commit:
    date = datetime.fromtimestamp(int(seconds), UTC)
    return Commit(commit, tuple(parents.split()), date, _printable(author), _printable(subject))


def _printable(text: str) -> str:
    """Replace bytes that are not valid UTF-8, which git allows but JSON cannot store."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
