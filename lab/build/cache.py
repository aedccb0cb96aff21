"""Store finished builds on this machine.

Each build has a folder named by its key, with a tar file and a record that contains its hash.
"""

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
READ = "read.json"  # lists every file of the tree that the build read
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Timing(BaseModel):
    """How long a build took to compile on this machine, for estimating later builds."""

    jobs: int
    # The fraction of a cold build that was compiled. The rest came from the previous build's object
    # files or from ccache.
    share: float
    seconds: float  # the time spent compiling that fraction


class Record(BaseModel):
    """The description of one cached build, or of a build that failed."""

    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]  # the commit that was compiled
    fingerprint: str
    profile: Profile
    seconds: float
    sha256: Sha256 | None = None  # the hash of the compressed tar file
    error: str | None = None  # the first error, if the build failed
    recipe: str | None = None  # the recipe's digest
    content: Sha256 | None = None  # the hash of the uncompressed tar file
    compiler: str = "g++"  # or "clang", or "clang and g++"
    timing: Timing | None = None
    # Globs for the files that affect the build but are not in the fingerprint, and the digest of
    # those files at `commit`.
    outside: list[str] = []
    outside_digest: str | None = None


@dataclass(frozen=True)
class BuildEntry:
    """The folder of one build in the local cache. The build exists once its record is written."""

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

    def in_scope(self, scope: str | None) -> "BuildEntry":
        """Return this build's separate entry in a private scope, or `self` if `scope` is None."""
        return BuildEntry(self.home, state.digest(self.key, scope)) if scope else self

    def read_unverified(self) -> Record | None:
        """Return the record without verifying the tar file, or None if it is missing or invalid."""
        try:
            return Record.model_validate(state.read_json(self.folder / RECORD))
        except ValidationError:
            return None

    def read(self) -> Record | None:
        """Return the record, or None if it is missing or the tar file does not match its hash."""
        record = self.read_unverified()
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
        """Compress `tar` into this entry, delete `tar`, and return the hashes for the record."""
        with tar.open("rb") as source, zstd.open(self.archive, "wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)
        hashes = {"content": state.file_sha256(tar), "sha256": state.file_sha256(self.archive)}
        tar.unlink()
        return hashes

    def tar(self) -> bytes:
        """Return the content of the build's tar file, uncompressed."""
        return zstd.decompress(self.archive.read_bytes())


def local_entries(home: Path) -> list[tuple[BuildEntry, Record]]:
    """Return every build in the local cache, including failed builds, oldest first."""
    paths = sorted(home.glob(f"builds/*/{RECORD}"), key=_modified_time)
    entries = (BuildEntry(home, path.parent.name) for path in paths)
    return [(entry, record) for entry in entries if (record := entry.read_unverified())]


def read_records(home: Path) -> list[Record]:
    return [record for _, record in local_entries(home)]


def has_hash(path: Path, sha256: str | None) -> bool:
    return path.is_file() and state.file_sha256(path) == sha256


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _modified_time(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # Another lab process has removed the entry to rebuild it.
        return 0
