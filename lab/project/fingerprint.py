"""Hashes of a tree's native files and of its Python, for one commit or for a whole history."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from lab.history.commits import Commit, TreeEntry, read_log, read_tree
from lab.history.git import Git
from lab.project.layout import Role, role


@dataclass(frozen=True)
class Fingerprint:
    """Two commits with one `native` share a build. With one `python` too, they run alike."""

    native: str
    python: str


@dataclass(frozen=True)
class CommitDiff:
    """A commit, the paths in which it differs from its first parent, and its fingerprint."""

    commit: Commit
    paths: tuple[str, ...]
    fingerprint: Fingerprint


def read_changes(git: Git, old: str | None, new: str) -> list[CommitDiff]:
    tally = FingerprintSum(read_tree(git, new))
    changes = []
    for commit, diff in read_log(git, ["--first-parent", f"{old}..{new}" if old else new]):
        paths = tuple(after.path for _, after in diff)
        changes.append(CommitDiff(commit, paths, tally.fingerprint()))
        # The log runs backwards, so undoing the diff gives the next commit's tree.
        for before, after in diff:
            tally.add(after, -1)
            tally.add(before)
    return changes[::-1]


class FingerprintSum:
    """The fingerprint of a tree as a sum of hashes, so that a diff updates it.

    One `git log` then gives the fingerprints of a whole history.
    """

    # Wide enough that nobody can search for a set of files with a given sum.
    _BYTES = 512

    def __init__(self, entries: Iterable[TreeEntry]) -> None:
        self._sums = dict.fromkeys(Role, 0)
        for entry in entries:
            self.add(entry)

    def add(self, entry: TreeEntry, times: int = 1) -> None:
        if entry.exists:
            text = f"{entry.mode} {entry.id} {entry.path}".encode(errors="surrogateescape")
            weight = int.from_bytes(hashlib.shake_256(text).digest(self._BYTES))
            self._sums[role(entry.path)] += times * weight

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._digest(Role.NATIVE), self._digest(Role.PYTHON))

    def _digest(self, kind: Role) -> str:
        total = self._sums[kind] % (1 << 8 * self._BYTES)
        return hashlib.sha256(total.to_bytes(self._BYTES)).hexdigest()
