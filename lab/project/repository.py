"""TVM's history: refs resolved to commits, and questions about them."""

import datetime
import re
from pathlib import Path

from lab import progress
from lab.errors import InputError, NetworkError, did_you_mean
from lab.history import commits
from lab.history.checkout import snapshot
from lab.history.commits import Commit, CommitDiff
from lab.history.git import Git, GitError
from lab.history.mirror import HEAD, Mirror
from lab.project.layout import Fingerprint, Tally
from lab.project.refs import Checkout, Day, Latest, Name, PullRequest, Release, parse_ref

UPSTREAM = "https://github.com/apache/tvm"
# Here the `unity` branch became main. Before it, main is this merge's second parent.
UNITY_MERGE = "e4b1d684b45655fa9d76e0fb244e6c4fcba66c1f"
# In a user's clone the local `main` is often stale, or holds their own work.
_MAIN = (
    *("refs/remotes/upstream/main", "refs/remotes/origin/main"),
    *("refs/heads/main", "refs/heads/master", HEAD),
)


def address_for(repo: str | None, *refs: str) -> str:
    """The repository that holds `refs`: a checkout among them, else `repo`, else upstream."""
    checkouts = [ref.path for ref in map(parse_ref, refs) if isinstance(ref, Checkout)]
    return str(checkouts[0]) if checkouts else repo or UPSTREAM


class Repository:
    """One repository, through its mirror. It is fetched at most once, and only when needed.

    `resolve` takes what a user typed. Every other method takes the full hashes that it returns.
    """

    def __init__(self, home: Path, address: str = UPSTREAM, *, offline: bool = False) -> None:
        self.home = home
        self.offline = offline
        self.mirror = Mirror(home, address)
        self.clone = _open_clone(self.mirror) if self.mirror.local else None
        self._git = self.mirror.git
        self._fetched = False

    def resolve(self, text: str) -> Commit:
        found: str | None
        match parse_ref(text):
            case Checkout(path):
                found = self._checkout(path)
            case PullRequest(number):
                found = self._pull_request(number)
            case Day(date):
                found = self._day(date)
            case Latest():
                found = self._newest_release()
            case Release() as release:
                found = self._release(release)
            case Name() as name:
                found = self._name(name)
        if found is None:
            raise self._not_found(text)
        return self.commit(found)

    def commit(self, commit: str) -> Commit:
        return commits.read_commit(self._git, commit)

    def changes(self, old: str | None, new: str, limit: int | None = None) -> list[CommitDiff]:
        """The first parents of `new` that `old` does not reach, oldest first, ending in `new`."""
        return commits.read_changes(self._git, old, new, limit)

    def fingerprint(self, commit: str) -> Fingerprint:
        return Tally(commits.read_tree(self._git, commit)).fingerprint()

    def merge_base(self, one: str, other: str) -> str | None:
        return self._git.ask("merge-base", one, other)

    def is_ancestor(self, old: str, new: str) -> bool:
        return self._git.ask("merge-base", "--is-ancestor", old, new) is not None

    def read(self, commit: str, path: str) -> str | None:
        """The text of a file, or None if the commit has none there."""
        return self._git.ask("cat-file", "blob", f"{commit}:{path}")

    def is_published(self, commit: str) -> bool:
        """Whether a branch or a tag leads to `commit`. None does to a pull request or to edits."""
        arguments = ("for-each-ref", "--format=%(refname)", "--contains", commit)
        refs = self._git(*arguments, "refs/heads", "refs/tags", "refs/remotes").split()
        # CI systems and review tools keep pull requests among a clone's remote branches.
        return any(not re.search(r"/(pull|pr)[/-]\d", ref) for ref in refs)

    def main(self) -> str | None:
        self._fetch()
        return next(filter(None, map(self.mirror.find, _MAIN)), None)

    def _fetch(self) -> None:
        if not self._fetched and self._may_fetch:
            with progress.step(f"Fetching {self.mirror.name}"):
                self.mirror.update()
            self._fetched = True

    @property
    def _may_fetch(self) -> bool:
        return self.mirror.local or not self.offline

    def _name(self, name: Name) -> str | None:
        cannot_move = name.text if name.is_hash else f"refs/tags/{name.text}"
        if (name.is_hash or not self.clone) and (found := self.mirror.find(cannot_move)):
            return found
        self._fetch()
        if self.clone:
            # Only the clone knows its own HEAD, reflog and stash.
            names = (name.text, f"origin/{name.text}")
            wanted = next(filter(None, map(self.clone.commit_named, names)), None)
        else:
            wanted = self.mirror.find(re.sub(r"^HEAD\b", HEAD, name.text))
            if wanted is None and name.is_hash and len(name.text) == 40 and self._may_fetch:
                wanted = name.text.lower()
        if wanted and (self.mirror.has(wanted) or self.mirror.fetch_commit(wanted)):
            return wanted
        return None

    def _release(self, release: Release) -> str | None:
        tags = [f"refs/tags/{tag}" for tag in release.tags]
        if not any(map(self.mirror.find, tags)):
            self._fetch()
        return next(filter(None, map(self.mirror.find, tags)), None)

    def _newest_release(self) -> str | None:
        self._fetch()
        tags = self._git.ask("tag", "--list", "--sort=-version:refname", "v*") or ""
        finals = [tag for tag in tags.split() if re.fullmatch(r"v[\d.]+(post\d+)?", tag)]
        return self.mirror.find(f"refs/tags/{finals[0]}") if finals else None

    def _day(self, date: datetime.date) -> str | None:
        tip = self.main()
        if tip is None:
            return None
        end = datetime.datetime.combine(date, datetime.time.max, datetime.UTC)
        if self.mirror.has(UNITY_MERGE) and end < (merge := self.commit(UNITY_MERGE)).date:
            tip = merge.parents[-1]
        before = f"--min-age={max(0, int(end.timestamp()))}"
        return self._git("rev-list", "--first-parent", "-1", before, tip, "--").strip() or None

    def _pull_request(self, number: int) -> str | None:
        if self._may_fetch:
            self._fetch()  # The branches tell which of its commits are already published.
            self.mirror.fetch_pull(number)
        return self.mirror.find(f"refs/pull/{number}/head")

    def _checkout(self, path: Path) -> str:
        if str(path) != self.mirror.address:
            raise InputError(
                f"The checkout {path} is not part of {self.mirror.name}.",
                "Name one checkout at a time; lab takes the history from it.",
            )
        self._fetch()
        return snapshot(self.home, path)

    def _not_found(self, text: str) -> InputError | NetworkError:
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
