"""Finished builds. Each is an archive and a record of its hash, in a folder named by its key."""

import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from lab import progress, state

ARCHIVE, RECORD, LOG = "build.tar.gz", "record.json", "build.log"


class Record(BaseModel):
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]  # the one that was compiled
    fingerprint: str
    profile: str
    seconds: float
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")] | None = None  # of the archive
    error: str | None = None  # why there is no archive


@dataclass(frozen=True)
class Entry:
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

    def read(self) -> Record | None:
        """The record, if the archive is the one that it describes."""
        record = _read_record(self.folder / RECORD)
        if record is None:
            return None
        if record.error is None and not _has_hash(self.archive, record.sha256):
            progress.notice(f"The cached build of {record.commit[:10]} is damaged; replacing it.")
            return None
        state.mark_used(self.folder)
        return record

    def clear(self) -> None:
        state.remove_tree(self.folder)
        self.folder.mkdir(parents=True)

    def write(self, record: Record) -> None:
        state.write_json(self.folder / RECORD, record.model_dump())


def read_records(home: Path) -> list[Record]:
    """What has been built here, or has failed to. The archives are not checked."""
    return list(filter(None, map(_read_record, home.glob(f"builds/*/{RECORD}"))))


class SharedCache:
    """Builds that machines share, in a folder or at an fsspec URL.

    It only saves time, so a fault in it is a notice and the build goes on without it.
    """

    def __init__(self, address: str) -> None:
        self._address = address

    def pull(self, entry: Entry) -> Record | None:
        try:
            return self._pull(entry)
        except Exception as error:  # Each of fsspec's back ends has errors of its own.
            progress.notice(f"Cannot read the shared cache {self._address}: {error}")
            return None

    def push(self, entry: Entry, record: Record) -> None:
        try:
            files, folder = self._open(entry)
            files.makedirs(folder, exist_ok=True)
            # The archive is named by its hash and goes first, so that when two machines write
            # at once, whichever record stays describes an archive that is there.
            for local, name in ((ARCHIVE, f"{record.sha256}.tar.gz"), (RECORD, RECORD)):
                partial = f"{folder}/{uuid.uuid4().hex}.part"
                files.put_file(str(entry.folder / local), partial)
                files.mv(partial, f"{folder}/{name}")
        except Exception as error:
            progress.notice(f"Cannot write to the shared cache {self._address}: {error}")

    def _pull(self, entry: Entry) -> Record | None:
        files, folder = self._open(entry)
        if not files.exists(f"{folder}/{RECORD}"):
            return None
        entry.clear()
        offered = entry.folder / "offered.json"
        offered.write_bytes(files.cat_file(f"{folder}/{RECORD}"))
        record = _read_record(offered)
        if record is None or record.error is not None:
            raise ValueError(f"the record of {entry.key} is damaged")
        with (
            progress.step(f"Taking the build of {record.commit[:10]} from the shared cache"),
            files.open(f"{folder}/{record.sha256}.tar.gz") as source,
            entry.archive.open("wb") as target,
        ):
            shutil.copyfileobj(source, target)
        if not _has_hash(entry.archive, record.sha256):
            raise ValueError(f"the archive of {entry.key} does not have its recorded hash")
        offered.replace(entry.folder / RECORD)
        return record

    def _open(self, entry: Entry) -> tuple[Any, str]:
        import fsspec

        files, root = fsspec.url_to_fs(self._address)
        files.invalidate_cache()
        return files, f"{root}/builds/{entry.key}"


def _read_record(path: Path) -> Record | None:
    try:
        return Record.model_validate(state.read_json(path))
    except ValidationError:
        return None


def _has_hash(path: Path, sha256: str | None) -> bool:
    return path.is_file() and state.file_sha256(path) == sha256
