"""Which of two TVMs is the older. Nothing is fetched to tell."""

import datetime
from contextlib import suppress
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from lab.errors import LabError
from lab.project.refs import tags_of
from lab.project.releases import known_wheels
from lab.settings import Settings
from lab.text import is_hash


class DatedRef(NamedTuple):
    ref: str
    day: datetime.date | None = None


def is_older(settings: Settings, one: DatedRef, other: DatedRef, given: str | None = None) -> bool:
    """Whether `one` is known to be older: by version, else by ancestry, else by date.

    `given` is the TVM as the user named it. If that is a checkout, its history is the one to ask.
    """
    versions = _release(one.ref), _release(other.ref)
    if versions[0] and versions[1]:
        return versions[0] < versions[1]
    with suppress(LabError):
        if (by_history := _is_older_commit(settings, one.ref, other.ref, given)) is not None:
            return by_history
    uploads = {str(wheel.version): wheel.uploaded for wheel in known_wheels(settings)}
    first, second = (each.day or uploads.get(each.ref) for each in (one, other))
    return bool(first and second and first < second)


def _release(ref: str) -> Version | None:
    with suppress(InvalidVersion):
        if not is_hash(ref) and not (version := Version(ref)).is_devrelease:
            return version
    return None


def _is_older_commit(settings: Settings, one: str, other: str, given: str | None) -> bool | None:
    """None if lab's copy of the repository lacks either."""
    from lab.project.repository import Repository

    repository = Repository.holding(settings, *filter(None, [given]))

    def commit_of(ref: str) -> str | None:
        release = _release(ref)
        names = [f"refs/tags/{tag}" for tag in tags_of(release)] if release else [ref]
        return next(filter(None, map(repository.mirror.find, names)), None)

    first, second = commit_of(one), commit_of(other)
    if not (first and second):
        return None
    base = repository.merge_base(first, second)
    if base in (first, second):
        return base != second
    return repository.commit(first).date < repository.commit(second).date
