"""Resolve git names and look up commits in a repository, through lab's mirror of it."""

import re
from collections.abc import Iterable
from pathlib import Path

from lab import progress
from lab.errors import InputError, NetworkError, did_you_mean
from lab.history import commits
from lab.history.checkout import snapshot
from lab.history.commits import Commit
from lab.history.git import Git, GitError
from lab.history.mirror import HEAD, Mirror
from lab.text import is_hash

# The refs that may be the main branch, in order of preference. Remote branches come first, because
# the local `main` in a user's clone is often stale or contains their own work.
_MAIN_BRANCHES = (
    *("refs/remotes/upstream/main", "refs/remotes/origin/main"),
    *("refs/heads/main", "refs/heads/master", HEAD),
)


class GitRepository:
    """A git repository that is read through lab's mirror of it.

    The mirror is updated at most once per instance, and only when needed. A `commit` argument is
    always a full hash.
    """

    def __init__(self, home: Path, address: str, *, offline: bool = False) -> None:
        self.home = home
        self.offline = offline
        self.mirror = Mirror(home, address)
        self.clone = _open_clone(self.mirror) if self.mirror.local else None
        self._git = self.mirror.git
        self._fetched = False

    def commit(self, commit: str) -> Commit:
        return commits.read_commit(self._git, commit)

    def merge_base(self, one: str, other: str) -> str | None:
        return self._git.ask("merge-base", one, other)

    def is_ancestor(self, old: str, new: str) -> bool:
        return self._git.ask("merge-base", "--is-ancestor", old, new) is not None

    def read(self, commit: str, path: str) -> str | None:
        """Return the text of the file at `path` in a commit, or None if there is no such file."""
        return self._git.ask("cat-file", "blob", f"{commit}:{path}")

    def main(self) -> str | None:
        """Return the commit at the tip of the main branch, or None if there is no such branch."""
        self.fetch()
        return next(filter(None, map(self.mirror.find, _MAIN_BRANCHES)), None)

    def fetch(self) -> None:
        if not self._fetched and self._may_fetch:
            with progress.step(f"Fetching {self.mirror.name}"):
                self.mirror.update()
            self._fetched = True

    @property
    def _may_fetch(self) -> bool:
        return self.mirror.local or not self.offline

    def named(self, name: str) -> str | None:
        """Return the commit that a hash, tag, branch or other git revision names, or None.

        The mirror is updated first, unless `name` is a hash or a remote's tag that it already has.
        """
        immutable_name = name if is_hash(name) else f"refs/tags/{name}"
        if (is_hash(name) or not self.clone) and (found := self.mirror.find(immutable_name)):
            return found
        self.fetch()
        if self.clone:
            # Only the clone knows its own HEAD, reflog and stash.
            names = (name, f"origin/{name}")
            wanted = next(filter(None, map(self.clone.commit_named, names)), None)
        else:
            wanted = self.mirror.find(re.sub(r"^HEAD\b", HEAD, name))
            if wanted is None and is_hash(name) and len(name) == 40 and self._may_fetch:
                wanted = name.lower()
        if wanted and (self.mirror.has(wanted) or self.mirror.fetch_commit(wanted)):
            return wanted
        return None

    def tagged(self, spellings: Iterable[str]) -> str | None:
        """Return the commit of the first tag in `spellings` that exists, or None if none does."""
        tags = [f"refs/tags/{tag}" for tag in spellings]
        if not any(map(self.mirror.find, tags)):
            self.fetch()
        return next(filter(None, map(self.mirror.find, tags)), None)

    def pull_request(self, number: int) -> str | None:
        """Return a pull request's head commit, or None if lab is offline and has not fetched it."""
        if self._may_fetch:
            # The branches are needed to know which of the pull request's commits are already
            # published.
            self.fetch()
            self.mirror.fetch_pull(number)
        return self.mirror.find(f"refs/pull/{number}/head")

    def checkout(self, path: Path) -> str:
        """Return a commit with the files of the checkout at `path`, including uncommitted edits."""
        if str(path) != self.mirror.address:
            raise InputError(
                f"The checkout {path} is not part of {self.mirror.name}.",
                "Name one checkout at a time; lab takes the history from it.",
            )
        self.fetch()
        return snapshot(self.home, path)

    def not_found(self, text: str) -> InputError | NetworkError:
        """Return the error to raise when `text` names no commit, with advice for the user."""
        if not self._may_fetch:
            return NetworkError(
                f"{text} has not been fetched from {self.mirror.name}, and lab is offline.",
                "Run once without --offline, or pass --repo with a local clone.",
            )
        listed = self._git("for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/tags")
        advice = "Fetch it into that clone" if self.clone else "If it is in a fork, pass --repo"
        if (self._git.folder / "shallow").exists():
            advice = "That clone is shallow: deepen it with `git fetch --unshallow`"
        return InputError(
            f"{self.mirror.name} has no commit for {text}.",
            f"{did_you_mean(text, listed.split())}{advice}.",
        )


def _open_clone(mirror: Mirror) -> Git:
    clone = Git(Path(mirror.address))
    try:
        inside = clone("rev-parse", "--show-prefix").strip()
    except GitError as error:
        problem = error.message
    else:
        if not inside:
            return clone
        problem = "it is a folder inside one"
    raise InputError(
        f"{mirror.name} is not a git repository: {problem}",
        "Give --repo a URL, or the top folder of a clone of TVM.",
    )
