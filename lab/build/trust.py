"""Decide whether a commit is trusted, which means that upstream TVM has published it.

The build of any other commit must never write to a cache that other builds read.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from lab.history.git import Git
from lab.history.mirror import Mirror, is_local
from lab.project.repository import UPSTREAM, Repository

# This also matches the repository's former names, which GitHub redirects.
_UPSTREAM = re.compile(
    r"((https|ssh)://)?([^/@]+@)?github\.com[:/](apache/(incubator-)?|dmlc/)tvm(\.git)?/?", re.I
)
_ALL, _MAIN = ("refs/heads", "refs/tags"), ("refs/heads/main", "refs/heads/master")


def private_scope(repository: Repository, commit: str) -> str | None:
    """Return the name of the isolated cache scope for an untrusted commit's build.

    Return None for a commit that upstream has published, which uses the common caches. A
    repository's own branches and uncommitted edits share one scope, and so do the commits of one
    pull request.
    """
    mirror = repository.mirror
    containing_refs = _refs_containing(mirror.git, commit)
    if any(
        f"{ref}/".startswith(f"{own}/")
        for own in _upstream_refs(repository)
        for ref in containing_refs
    ):
        return None
    upstream = Mirror(repository.home, UPSTREAM)
    if upstream.has(commit) and _refs_containing(upstream.git, commit):
        return None
    if containing_refs or mirror.git.commit_named(f"refs/lab/edits/{commit}"):
        return mirror.name
    own = mirror.git("rev-list", "--first-parent", commit, "--not", "--branches", "--tags")
    return own.split()[-1]


def web_address(repository: Repository) -> str | None:
    """Return the GitHub URL where the repository's commits can be read, or None if there is none.

    For a local clone, the URL comes from its remotes.
    """
    clone = _on_disk(repository.mirror.address)
    remotes = _remotes(clone) if clone else {"origin": repository.mirror.name}
    # Prefer upstream, since the numbers in TVM's commit subjects refer to its pull requests.
    if clone and any(map(_UPSTREAM.fullmatch, remotes.values())):
        return UPSTREAM
    address = remotes.get("origin", "").rstrip("/").removesuffix(".git")
    found = re.fullmatch(r".*[/@]github\.com[:/]([\w.-]+/[\w.-]+)", address)
    return f"https://github.com/{found[1]}" if found else None


def _refs_containing(git: Git, commit: str) -> list[str]:
    refs = git("for-each-ref", "--format=%(refname)", "--contains", commit, *_ALL, "refs/remotes")
    # CI systems and review tools keep pull requests among a clone's remote branches.
    return [ref for ref in refs.split() if not re.search(r"/(pull|pr)[/-]\d", ref)]


def _upstream_refs(repository: Repository) -> Iterator[str]:
    """Yield this repository's refs, or ref prefixes, that count as published by upstream."""
    git, address = repository.mirror.git, repository.mirror.address
    # If git's `insteadOf` setting redirects upstream's URL, the target is the user's mirror of
    # upstream.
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
    """Return whether `address` is a local repository with no remotes, and so its own upstream."""
    found = _on_disk(address)
    return found is not None and not _remotes(found)


def _on_disk(address: str) -> Git | None:
    path = address.removeprefix("file://")
    return Git(Path(path)) if is_local(path) and Path(path).is_dir() else None


def _remotes(clone: Git) -> dict[str, str]:
    listed = clone.ask("config", "--local", "--get-regexp", r"^remote\..*\.url$") or ""
    return dict(re.findall(r"(?m)^remote\.(.+?)\.url (.*)", listed))
