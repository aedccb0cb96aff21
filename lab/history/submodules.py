"""Find the submodules that a build needs, first in the user's clone and then on the network."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lab import progress
from lab.errors import MachineError, NetworkError, Unbuildable
from lab.history.commits import read_tree
from lab.history.git import Git
from lab.history.mirror import Mirror, is_local
from lab.history.repository import GitRepository
from lab.text import redact


@dataclass(frozen=True)
class SourcePart:
    """One of the repositories that make up a source tree: TVM itself, or a submodule at `path`."""

    path: str
    mirror: Mirror
    commit: str
    # The address against which the relative URLs of this part's own submodules are resolved.
    origin: str
    # The user's copy of this part, if any: a working tree, or a folder under .git/modules.
    clone: Path | None


def source_parts(
    repository: GitRepository, commit: str, needed: Callable[[str], bool]
) -> list[SourcePart]:
    """Return the repository at `commit` and its submodules at any depth, fetching them if needed.

    A submodule is included only if `needed` returns true for its path.
    """
    clone, mirror = repository.clone, repository.mirror
    origin = (clone and clone.ask("config", "remote.origin.url")) or mirror.address
    top = SourcePart("", mirror, commit, origin, clone.folder if clone else None)
    return list(_walk(repository, top, needed))


def _walk(
    repository: GitRepository, parent: SourcePart, needed: Callable[[str], bool]
) -> Iterator[SourcePart]:
    yield parent
    git = parent.mirror.git
    declared = _declared(git, parent.commit)
    for entry in read_tree(git, parent.commit):
        path = posixpath.join(parent.path, entry.path)
        # A submodule entry that .gitmodules does not describe is skipped, as git itself does.
        if entry.is_submodule and entry.path in declared and needed(path):
            name, url = declared[entry.path]
            address = _address(parent, name, url)
            clone = _users_copy(parent.clone, name, entry.path)
            child = SourcePart(path, Mirror(repository.home, address), entry.id, address, clone)
            yield from _walk(
                repository, replace(child, mirror=_fetch(repository, parent, child)), needed
            )


def _declared(git: Git, commit: str) -> dict[str, tuple[str, str]]:
    """Return the name and URL of each submodule in the commit's .gitmodules, keyed by its path."""
    listing = git.ask("config", "-z", "--list", "--blob", f"{commit}:.gitmodules") or ""
    values = dict(item.partition("\n")[::2] for item in listing.split("\0"))
    names = [key[len("submodule.") : -len(".path")] for key in values if key.endswith(".path")]
    return {
        values[f"submodule.{name}.path"]: (name, values[f"submodule.{name}.url"])
        for name in names
        if f"submodule.{name}.url" in values
    }


def _address(parent: SourcePart, name: str, url: str) -> str:
    """Return the address from which to fetch a submodule whose URL in .gitmodules is `url`.

    The user's `submodule.NAME.url` setting overrides `url`. Raise Unbuildable if a remote
    repository points its submodule at a path on this machine.
    """
    git = Git(parent.clone) if parent.clone else parent.mirror.git
    if chosen := git.ask("config", "--get", f"submodule.{name}.url"):
        url = chosen
    elif url.startswith(("./", "../")):
        scheme, slashes, rest = parent.origin.rpartition("://")
        url = scheme + slashes + posixpath.normpath(posixpath.join(rest, url))
    elif _on_disk(url) and not _on_disk(parent.origin):
        raise Unbuildable(
            f"The submodule {name} of {redact(parent.origin)} names a path on this machine.",
            f"If you trust it, allow it with `git config --global submodule.{name}.url PATH`.",
        )
    return url


def _redirected(repository: GitRepository, parent: SourcePart, address: str) -> str:
    """Return `address` after applying git's `url.<base>.insteadOf` settings.

    The first configuration that rewrites the address wins: that of the submodule's parent, then
    that of the user's clone, and then the global one.
    """
    gits = (parent.clone and Git(parent.clone), repository.clone, repository.mirror.git)
    found = (git.ask("ls-remote", "--get-url", "--", address) for git in gits if git)
    return next((other for other in found if other and other != address), address)


def _on_disk(address: str) -> bool:
    return is_local(address) or address.startswith("file:")


def _users_copy(clone: Path | None, name: str, path: str) -> Path | None:
    """Return the folder in the user's clone that contains a submodule, or None if there is none."""
    if clone is None or ".." in (*name.split("/"), *path.split("/")):
        return None
    if (clone / path / ".git").exists():
        return clone / path
    # A submodule that only other commits use is not checked out, but git may still store it.
    kept = clone / (Git(clone).ask("rev-parse", "--git-common-dir") or "") / f"modules/{name}"
    return kept if (kept / "HEAD").exists() else None


def _fetch(repository: GitRepository, parent: SourcePart, part: SourcePart) -> Mirror:
    """Return a mirror that contains the submodule's commit, fetching the commit if necessary."""
    path, own, commit, clone = part.path, part.mirror, part.commit, part.clone
    if clone:
        copy = Mirror(repository.home, str(clone))
        if copy.has(commit) or (Git(clone).commit_named(commit) and copy.fetch_commit(commit)):
            return copy
    mirror = Mirror(repository.home, _redirected(repository, parent, part.origin))
    if kept := next((each for each in (own, mirror) if each.has(commit)), None):
        return kept
    advice = (
        "Run `git submodule update --init --recursive` in a clone and pass it as --repo, or "
        f"redirect the address: `git config --global url.MIRROR.insteadOf {own.name}`."
    )
    if repository.offline and not _on_disk(mirror.address):
        raise NetworkError(f"The submodule {path} is not here, and lab is offline.", advice)
    try:
        with progress.step(f"Fetching {path}"):
            mirror.update()
            found = mirror.has(commit) or mirror.fetch_commit(commit)
    except NetworkError as error:
        raise NetworkError(f"The submodule {path} is needed, but {error}", advice) from None
    if not found and mirror.name != own.name:
        raise MachineError(
            f"The submodule {path} needs {commit[:10]}, which the mirror {mirror.name} lacks.",
            f"Update that mirror from {own.name}.",
        )
    if not found:
        raise Unbuildable(
            f"The submodule {path} is pinned to {commit[:10]}, which {mirror.name} does not have.",
            advice,
        )
    return mirror
