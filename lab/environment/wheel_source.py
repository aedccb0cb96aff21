"""Relate a release's wheel to the commits of TVM's repository."""

import hashlib
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lab.case.lock import Lock
from lab.case.model import Pins
from lab.environment.constraints import Constraints
from lab.environment.locks import lock_for
from lab.environment.overlay import Overlay
from lab.environment.stack import fetch_artifacts
from lab.environment.wheel import WheelTvm
from lab.history.commits import read_tree
from lab.project.layout import Role, role
from lab.project.refs import tags_of
from lab.project.releases import PROJECT, Wheel, known_wheels, wheel_table
from lab.project.repository import Repository
from lab.settings import Settings

PACKAGE = "python/tvm/"
# A few of a wheel's files are generated, such as the one with its version.
_LEAST_SHARE_ALIKE = 0.95


@dataclass(frozen=True)
class WheelCommit:
    """A release's wheel, and the commit that it is said to be built from."""

    wheel: Wheel
    commit: str


def wheel_commits(settings: Settings, repository: Repository) -> Iterator[WheelCommit]:
    """Yield each release that the repository has a commit for, newest first. Nothing is fetched."""
    for wheel in known_wheels(settings)[::-1]:
        recorded = wheel_table()["commits"].get(str(wheel.version))
        names = [*filter(None, [recorded]), *(f"refs/tags/{x}" for x in tags_of(wheel.version))]
        found = (repository.mirror.git.commit_named(name) for name in names)
        if not wheel.version.is_prerelease and (commit := next(filter(None, found), None)):
            yield WheelCommit(wheel, commit)


def wheel_with_natives_of(
    settings: Settings, repository: Repository, commit: str
) -> WheelCommit | None:
    """Return a release whose wheel was compiled from the same native files as `commit`, or None."""
    native = repository.fingerprint(commit).native
    alike = (
        release
        for release in wheel_commits(settings, repository)
        if repository.fingerprint(release.commit).native == native
    )
    return next((x for x in alike if is_source_of_wheel(settings, repository, x)), None)


def is_source_of_wheel(settings: Settings, repository: Repository, release: WheelCommit) -> bool:
    """Return whether the commit has the wheel's Python files. A fork's tag may name any commit."""
    in_tree = {x.path: x.id for x in read_tree(repository.mirror.git, release.commit)}
    if f"{PACKAGE}runtime/__init__.py" not in in_tree:
        return False
    in_wheel = _blob_ids(wheel_file(settings, release.wheel))
    alike = sum(in_tree.get(path) == blob for path, blob in in_wheel.items())
    return alike >= _LEAST_SHARE_ALIKE * len(in_wheel)


def overlay_between(repository: Repository, release: WheelCommit, commit: str) -> Overlay:
    """Return the overlay that gives the release's wheel the Python code of `commit`."""
    git = repository.mirror.git
    options = ("-r", "-z", "--name-only", "--no-renames")
    changed = git("diff-tree", *options, release.commit, commit, "--", PACKAGE).split("\0")[:-1]
    with git.blobs() as read:
        edits = {path: read(f"{commit}:{path}") for path in changed if role(path) is Role.PYTHON}
    return Overlay(edits, commit, release.commit)


def read_from_wheel(settings: Settings, lock: Lock, path: str) -> bytes | None:
    """Return the file at `path` in TVM's repository as the locked wheel has it, or None."""
    with zipfile.ZipFile(_locked_file(settings, lock)) as wheel:
        name = path.removeprefix("python/")
        return wheel.read(name) if name in wheel.NameToInfo else None


def _locked_file(settings: Settings, lock: Lock) -> Path:
    own = [file for file in lock.tvm if file.name == PROJECT]
    (path,) = fetch_artifacts(settings, own, f"TVM {lock.request.tvm_wheel}").values()
    return path


def wheel_file(settings: Settings, wheel: Wheel) -> Path:
    """Download the release's wheel for lab's default Python, and return its path."""
    wanted = WheelTvm(wheel).requirements(Constraints(Pins(), Pins(), "cpu"))
    return _locked_file(settings, lock_for(settings, wanted.request))


@cache
def _blob_ids(path: Path) -> dict[str, str]:
    """Return git's hash of each Python file in the wheel, by its path in TVM's repository."""
    with zipfile.ZipFile(path) as wheel:
        names = (x for x in wheel.namelist() if x.startswith("tvm/") and x.endswith(".py"))
        contents = ((name, wheel.read(name)) for name in names if "/3rdparty/" not in name)
        return {
            f"python/{name}": hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
            for name, data in contents
        }
