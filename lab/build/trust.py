"""Whose code a commit is. What upstream has not published never writes what others read."""

import re
from collections.abc import Iterator
from pathlib import Path

from lab.history.git import Git
from lab.history.mirror import Mirror, is_local
from lab.project.repository import UPSTREAM, Repository

# With the names that it had before, which GitHub redirects.
_UPSTREAM = re.compile(
    r"((https|ssh)://)?([^/@]+@)?github\.com[:/](apache/(incubator-)?|dmlc/)tvm(\.git)?/?", re.I
)
_ALL, _MAIN = ("refs/heads", "refs/tags"), ("refs/heads/main", "refs/heads/master")


def private_scope(repository: Repository, commit: str) -> str | None:
    """None for published code. Any other builds apart, along with the code of the same scope.

    A repository's branches and edits share a scope, and so do the commits of one pull request.
    """
    mirror = repository.mirror
    holders = _refs_holding(mirror.git, commit)
    if any(f"{ref}/".startswith(f"{own}/") for own in _publishing(repository) for ref in holders):
        return None
    upstream = Mirror(repository.home, UPSTREAM)
    if upstream.has(commit) and _refs_holding(upstream.git, commit):
        return None
    if holders or mirror.git.commit_named(f"refs/lab/edits/{commit}"):
        return mirror.name
    own = mirror.git("rev-list", "--first-parent", commit, "--not", "--branches", "--tags")
    return own.split()[-1]


def web_address(repository: Repository) -> str | None:
    """Where the repository's commits can be read on GitHub. For a clone, its remotes say."""
    clone = _on_disk(repository.mirror.address)
    remotes = _remotes(clone) if clone else {"origin": repository.mirror.name}
    # The numbers in TVM's subjects are those of upstream's pull requests.
    if clone and any(map(_UPSTREAM.fullmatch, remotes.values())):
        return UPSTREAM
    address = remotes.get("origin", "").rstrip("/").removesuffix(".git")
    found = re.fullmatch(r".*[/@]github\.com[:/]([\w.-]+/[\w.-]+)", address)
    return f"https://github.com/{found[1]}" if found else None


def _refs_holding(git: Git, commit: str) -> list[str]:
    refs = git("for-each-ref", "--format=%(refname)", "--contains", commit, *_ALL, "refs/remotes")
    # CI systems and review tools keep pull requests among a clone's remote branches.
    return [ref for ref in refs.split() if not re.search(r"/(pull|pr)[/-]\d", ref)]


def _publishing(repository: Repository) -> Iterator[str]:
    """The refs of this repository, or the folders of refs, that are upstream's."""
    git, address = repository.mirror.git, repository.mirror.address
    # Where git's own settings send upstream's address is the user's mirror of it.
    redirected = (git.ask("ls-remote", "--get-url", UPSTREAM) or UPSTREAM).removesuffix(".git")

    def is_upstream(url: str) -> bool:
        return bool(_UPSTREAM.fullmatch(url)) or url.rstrip("/").removesuffix(".git") == redirected

    if is_upstream(address):
        yield from _ALL
    elif _is_original(address):
        yield from _MAIN
    elif clone := _on_disk(address):
        for name, url in _remotes(clone).items():
            if is_upstream(url):
                mirrored = clone.ask("config", "--type=bool", f"remote.{name}.mirror") == "true"
                yield from _ALL if mirrored else [f"refs/remotes/{name}"]
            elif _is_original(url):
                yield from (ref.replace("heads", f"remotes/{name}") for ref in _MAIN)


def _is_original(address: str) -> bool:
    """A repository on this machine that was cloned from no other is its own upstream."""
    found = _on_disk(address)
    return found is not None and not _remotes(found)


def _on_disk(address: str) -> Git | None:
    path = address.removeprefix("file://")
    return Git(Path(path)) if is_local(path) and Path(path).is_dir() else None


def _remotes(clone: Git) -> dict[str, str]:
    listed = clone.ask("config", "--local", "--get-regexp", r"^remote\..*\.url$") or ""
    return dict(re.findall(r"(?m)^remote\.(.+?)\.url (.*)", listed))
