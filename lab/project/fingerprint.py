"""Hash a tree's native files and its Python files, for one commit or for a whole history."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from lab.history.commits import Commit, TreeEntry, read_log, read_tree
from lab.history.git import Git
from lab.project.layout import Role, role


@dataclass(frozen=True)
class Fingerprint:
    """The hashes of a tree's native (C++) inputs and of its Python files.

    Two commits with the same `native` hash share a build. If `python` is equal too, they behave the
    same.
    """

    native: str
    python: str


@dataclass(frozen=True)
class CommitDiff:
    """A commit, the paths in which it differs from its first parent, and its fingerprint."""

    commit: Commit
    paths: tuple[str, ...]
    fingerprint: Fingerprint


def read_changes(git: Git, old: str | None, new: str) -> list[CommitDiff]:
    """Return the first-parent commits of `old..new`, oldest first, with their fingerprints.

    If `old` is None, start at the first commit.
    """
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
    """A tree's fingerprint kept as a sum of per-file hashes, so that a diff can update it.

    A single `git log` is then enough to compute the fingerprints of a whole history.
    """

    # The sum is wide enough that nobody can find a set of files with a chosen sum.
    _BYTES = 512

    def __init__(self, entries: Iterable[TreeEntry]) -> None:
        self._sums = dict.fromkeys(Role, 0)
        for entry in entries:
            self.add(entry)

    def add(self, entry: TreeEntry, times: int = 1) -> None:
        """Add a file to the sum, or remove it if `times` is -1."""
        if entry.exists:
            text = f"{entry.mode} {entry.id} {entry.path}".encode(errors="surrogateescape")
            weight = int.from_bytes(hashlib.shake_256(text).digest(self._BYTES))
            self._sums[role(entry.path)] += times * weight

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._digest(Role.NATIVE), self._digest(Role.PYTHON))

    def _digest(self, kind: Role) -> str:
        total = self._sums[kind] % (1 << 8 * self._BYTES)
        return hashlib.sha256(total.to_bytes(self._BYTES)).hexdigest()
