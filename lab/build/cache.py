"""Finished builds in lab's state. Each is a tar and a record of its hash, in its key's folder."""

import hashlib
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from lab import progress, state
from lab.build.recipe import Profile

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

ARCHIVE, RECORD, LOG, INCLUDES = "build.tar.zst", "record.json", "build.log", "includes.json"
READ = "read.json"  # every file of the tree that the build read
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Timing(BaseModel):
    """How a build went on this machine."""

    jobs: int
    share: float  # of a cold build's compiling; the tree and ccache spared it the rest
    seconds: float  # that this share took


class Record(BaseModel):
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]  # the one that was compiled
    fingerprint: str
    profile: Profile
    seconds: float
    sha256: Sha256 | None = None  # of the archive
    error: str | None = None  # why there is no archive
    recipe: str | None = None  # its digest
    content: Sha256 | None = None  # of the tar inside the archive
    compiler: str = "g++"  # or "clang", or "clang and g++"
    timing: Timing | None = None
    # Globs for the files outside the fingerprint that bear on it, and their digest in `commit`.
    outside: list[str] = []
    outside_digest: str | None = None


@dataclass(frozen=True)
class BuildEntry:
    """The place of one build in lab's state. It counts from the moment its record is written."""

    home: Path
    key: str

    @property
    def folder(self) -> Path:
        return self.home / "builds" / self.key

    @property
    def archive(self) -> Path:
        return self.folder / ARCHIVE

    @property
    def log(self) -> Path:
        return self.folder / LOG

    def within(self, scope: str | None) -> "BuildEntry":
        """Its place when the code is of a private scope."""
        return BuildEntry(self.home, state.digest(self.key, scope)) if scope else self

    def peek(self) -> Record | None:
        """The record, with no look at the archive."""
        try:
            return Record.model_validate(state.read_json(self.folder / RECORD))
        except ValidationError:
            return None

    def read(self) -> Record | None:
        """The record, if the archive is the one that it describes."""
        record = self.peek()
        if record is None:
            return None
        if record.error is None and not has_hash(self.archive, record.sha256):
            progress.notice(f"The cached build of {record.commit[:10]} is damaged; replacing it.")
            return None
        state.mark_used(self.folder)
        return record

    def clear(self) -> None:
        state.remove_tree(self.folder)
        self.folder.mkdir(parents=True)

    def write(self, record: Record) -> None:
        state.write_json(self.folder / RECORD, record.model_dump())

    def copy_from(self, other: "BuildEntry", record: Record) -> None:
        self.clear()
        for name in (ARCHIVE, INCLUDES, READ):
            try:
                os.link(other.folder / name, self.folder / name)
            except OSError:  # This file system has no hard links.
                shutil.copy(other.folder / name, self.folder / name)
        self.write(record)

    def compress(self, tar: Path) -> dict[str, str]:
        """Make the archive of `tar`, which goes. Returns the hashes for the record."""
        with tar.open("rb") as source, zstd.open(self.archive, "wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)
        hashes = {"content": state.file_sha256(tar), "sha256": state.file_sha256(self.archive)}
        tar.unlink()
        return hashes

    def tar(self) -> bytes:
        return zstd.decompress(self.archive.read_bytes())


def local_entries(home: Path) -> list[tuple[BuildEntry, Record]]:
    """What has been built or fetched here, or has failed to build, oldest first."""
    paths = sorted(home.glob(f"builds/*/{RECORD}"), key=_written)
    entries = (BuildEntry(home, path.parent.name) for path in paths)
    return [(entry, record) for entry in entries if (record := entry.peek())]


def read_records(home: Path) -> list[Record]:
    return [record for _, record in local_entries(home)]


def has_hash(path: Path, sha256: str | None) -> bool:
    return path.is_file() and state.file_sha256(path) == sha256


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _written(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # Another lab is building it again.
        return 0
