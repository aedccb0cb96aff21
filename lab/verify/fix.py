"""Turn the argument of `--fix` into a patch, and the TVM that it was made for."""

import datetime
from dataclasses import dataclass
from pathlib import Path

from lab.environment.wheel_source import is_source_of_wheel, wheel_commits
from lab.errors import InputError
from lab.project.patch import Patch
from lab.project.refs import parse_ref
from lab.project.releases import wheel_named
from lab.project.repository import Repository
from lab.settings import Settings


@dataclass(frozen=True)
class ProposedFix:
    """A fix to check. It is a patch, or else a whole version of TVM that is said to have it."""

    patch: Patch | None = None
    # For a patch that was taken from git: the TVM under it, and the repository that has that.
    base: str | None = None
    repo: str | None = None
    fixed_version: str | None = None


def read_fix(text: str | Path, settings: Settings) -> ProposedFix:
    """Read a patch file, or take the changes of a commit, branch, pull request or checkout."""
    path, ref = Path(text).expanduser(), str(text)
    is_file = path.exists() and not path.is_dir()
    if is_file or path.suffix in (".patch", ".diff"):
        return ProposedFix(Patch.from_file(path))
    if wheel_named(settings, ref) or isinstance(parse_ref(ref), datetime.date):
        return ProposedFix(fixed_version=ref)
    repository = Repository.for_refs(settings, ref)
    tip = repository.resolve(ref).hash
    base = _base_of(repository, tip, ref)
    diff = repository.mirror.git("diff-tree", "--patch", "--binary", "--find-renames", base, tip)
    if not diff:
        raise InputError(f"{ref} changes no file.", "Give the commit or the branch with the fix.")
    releases = (x for x in wheel_commits(settings, repository) if x.commit == base)
    release = next((x for x in releases if is_source_of_wheel(settings, repository, x)), None)
    return ProposedFix(
        Patch.from_text(diff, ref),
        base=str(release.wheel.version) if release else base,
        repo=repository.mirror.address,
    )


def _base_of(repository: Repository, tip: str, ref: str) -> str:
    """Return where `tip` leaves main and the releases, or its parent if it is among them."""
    git = repository.mirror.git
    published = [
        *filter(None, [repository.main()]),
        *git("rev-list", "--tags", "--no-walk").split(),
    ]
    fork = git.ask("merge-base", tip, *published) if published else None
    if fork and fork != tip:
        return fork
    if not (parents := repository.commit(tip).parents):
        raise InputError(f"{ref} has no parent to compare with.", "Give a later commit.")
    return parents[0]
