"""Fill an archive with the builds of a range of commits, so that a bisect compiles nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from lab import state
from lab.build.archive import Archive, Stored, open_archive
from lab.build.failures import BuildFailed
from lab.build.trust import private_scope
from lab.case.model import Pins
from lab.environment.source.install import builder_for
from lab.environment.spec import EnvironmentSpec, Tree
from lab.environment.stack import toolchain_layer
from lab.errors import InputError, LabError, MachineError
from lab.project.repository import Repository
from lab.runtime.choose import open_runtime
from lab.settings import Settings
from lab.text import redact
from lab.trial import Trial
from lab.trial.cluster import map_on_workers
from lab.trial.planning import draft_spec


@dataclass(frozen=True)
class Prebuilt:
    """The result of prebuilding one commit."""

    commit: str
    status: Literal["built", "reused", "unbuildable"]
    bytes: int = 0  # the size of the build in the archive
    delta: bool = False
    error: str | None = None


@dataclass(frozen=True)
class CommitRange:
    """A sequence of neighbouring commits, oldest first, for one machine to build in order."""

    trial: Trial  # supplies the pins and the profile
    commits: Sequence[str]

    def part(self, index: int, count: int) -> "CommitRange":
        """Split the commits into `count` parts, and return the part at `index`, counted from 0.

        Each part is contiguous, because a build is cheap only after the build of a nearby commit.
        """
        first, last = (len(self.commits) * at // count for at in (index, index + 1))
        return replace(self, commits=self.commits[first:last])


def select_commits(trial: Trial, span: str, every: int, settings: Settings) -> CommitRange:
    """Select the commits to prebuild from the first-parent history of `span`, given as `A..B`.

    Both ends are in the range. Only one commit in `every` is considered, and commits that would
    share a build are selected only once.
    """
    old, dots, new = span.partition("..")
    if not (old and dots and new) or new.startswith("."):
        raise InputError(f"{span!r} is not a range.", "Give two refs, as in v0.26.0..main.")
    _writable_archive(settings)
    repository = Repository.for_refs(settings, old, new)
    first, last = (repository.resolve(ref).hash for ref in (old, new))
    # A release's tag may be on a side branch. The range then starts where that branch forks.
    base = repository.merge_base(first, last)
    if base is None or (base == last != first):
        raise InputError(f"{old} does not lead to {new}.", "Give the older one first.")
    if private_scope(repository, last):
        raise InputError(
            f"{new} is not published upstream, and so its builds are not for others to run.",
            "End the range at a commit of upstream's own branches or tags.",
        )
    line = [(base, repository.fingerprint(base))]
    line += [(x.commit.hash, x.fingerprint) for x in repository.changes(base, last)]
    top = int(repository.mirror.git("rev-list", "--count", "--first-parent", last, "--"))
    by_fingerprint: dict[str, str] = {}
    for depth, (commit, fingerprint) in enumerate(line, top - len(line) + 1):
        if depth % every == 0:
            by_fingerprint.setdefault(fingerprint.native, commit)
    # The date only selects Python packages, which do not affect a build. Using one date avoids
    # resolving a lock for every day.
    day = repository.commit(last).date.date()
    return CommitRange(
        replace(trial, pins=trial.pins.overlaid(Pins(date=day))), [*by_fingerprint.values()]
    )


def prebuild(stretch: CommitRange, settings: Settings) -> Iterator[Prebuilt]:
    """Build each commit into the archive, and yield its result when it finishes.

    Builds that the archive already contains are skipped, so running again resumes the work.
    """
    archive = _writable_archive(settings)
    with _writing(archive):
        archive.write_index({})  # Report a write error at once, and not after the first build.
    if not settings.scheduler:
        yield from _build_each(stretch, settings)
        return
    for part in map_on_workers(
        settings, _build_all, lambda n: [stretch.part(at, n) for at in range(n)]
    ):
        yield from part


def _build_all(stretch: CommitRange, settings: Settings) -> list[Prebuilt]:
    return list(_build_each(stretch, settings))


def _build_each(stretch: CommitRange, settings: Settings) -> Iterator[Prebuilt]:
    archive, neighbour = _writable_archive(settings), None
    archived = archive.records()
    for commit in stretch.commits:
        spec = draft_spec(replace(stretch.trial, tvm=commit), settings)
        stored = archived.get(spec.build_key())
        status: Literal["built", "reused"] = "reused"
        if not (stored and archive.has_pieces(stored)):
            try:
                stored, status = _build_and_push(archive, spec, neighbour, settings), "built"
            except BuildFailed as failure:
                yield Prebuilt(commit, "unbuildable", error=failure.error)
                continue
        neighbour = stored
        yield Prebuilt(commit, status, stored.piece.size, stored.base is not None)


def _build_and_push(
    archive: Archive, spec: EnvironmentSpec, neighbour: Stored | None, settings: Settings
) -> Stored:
    """Build the spec's commit and upload it, as a delta if possible. Return its record."""
    assert spec.recipe and isinstance(spec.tvm, Tree)
    # With a shared cache set, the builder would upload the whole build itself.
    without_archive = replace(settings, cache=None)
    runtime = open_runtime(settings, trusted=False)
    toolchain = toolchain_layer(settings, runtime.base(spec.base), spec.lock)
    build = builder_for(without_archive, runtime, spec.recipe, spec.tvm, toolchain).provide(
        spec.tvm.commit
    )
    with _writing(archive):
        stored = archive.push(build.entry, build.record, neighbour)
    if stored.base and build.how != "reused":  # Thousands of whole builds would fill the disk.
        state.remove_tree(build.entry.folder)
    return stored


def _writable_archive(settings: Settings) -> Archive:
    archive = open_archive(settings)
    if archive is None or archive.is_read_only:
        raise InputError(
            "There is no archive to write to: LAB_CACHE is unset, offline or read-only.",
            "Set LAB_CACHE to a folder, or to an address such as s3://bucket/tvm.",
        )
    return archive


@contextmanager
def _writing(archive: Archive) -> Iterator[None]:
    """Convert any error from writing to the archive into a MachineError."""
    try:
        yield
    except LabError:
        raise
    except Exception as error:  # Each of fsspec's back ends has errors of its own.
        raise MachineError(
            f"Cannot write to the archive {redact(archive.address)}: {error}",
            "Check the address and your permission to write there. Running again resumes the work.",
        ) from None
