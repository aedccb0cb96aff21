"""Decide which of two TVM versions is older, without fetching anything."""

import datetime
from collections.abc import Iterable
from contextlib import suppress
from functools import cmp_to_key
from typing import NamedTuple, TypeVar

from packaging.version import InvalidVersion, Version

from lab.errors import LabError
from lab.project.refs import tags_of
from lab.project.releases import known_wheels
from lab.settings import Settings
from lab.text import is_hash

T = TypeVar("T")


class DatedRef(NamedTuple):
    """The name of a TVM version or commit, with its date if that is known."""

    ref: str
    day: datetime.date | None = None


def is_older(settings: Settings, one: DatedRef, other: DatedRef, given: str | None = None) -> bool:
    """Return whether `one` is known to be older than `other`: by version, ancestry or else date.

    `given` is the TVM as the user named it. If it is a local checkout, ancestry is looked up there.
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


def oldest_first(
    settings: Settings, pairs: Iterable[tuple[DatedRef, T]]
) -> list[tuple[DatedRef, T]]:
    """Sort pairs of a TVM and a value into the order of TVM's history."""

    def order(one: tuple[DatedRef, T], other: tuple[DatedRef, T]) -> int:
        return is_older(settings, other[0], one[0]) - is_older(settings, one[0], other[0])

    return sorted(pairs, key=cmp_to_key(order))


def _release(ref: str) -> Version | None:
    with suppress(InvalidVersion):
        if not is_hash(ref) and not (version := Version(ref)).is_devrelease:
            return version
    return None


def _is_older_commit(settings: Settings, one: str, other: str, given: str | None) -> bool | None:
    """Return whether commit `one` is older than `other`, or None if lab's mirror lacks either."""
    from lab.project.repository import Repository

    repository = Repository.for_refs(settings, *filter(None, [given]))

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
