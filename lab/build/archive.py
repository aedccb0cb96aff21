"""Read and write the archive: the builds that machines share through the `cache` setting.

    index.json                the record of every build, by build key
    builds/KEY/record.json    the record of one build
    builds/KEY/SHA256.piece   the build's tar file, or a delta against a whole build's tar file

A piece is named by its hash and is written before its record. So when two machines write the same
build at once, whichever record survives describes a piece that exists.
"""

import json
import time
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from lab import progress, state
from lab.build.cache import RECORD, BuildEntry, Record, Sha256, has_hash, sha256_of, zstd
from lab.build.stores import FileStore, read_url
from lab.settings import Settings

INDEX = "index.json"
_INDEX_SECONDS = 600  # how long an index fetched over HTTP is cached


class Piece(BaseModel):
    """One file in the archive: a build's compressed tar file, or a binary delta."""

    key: Annotated[str, Field(pattern=r"^\w+$")]
    sha256: Sha256
    size: int

    @property
    def name(self) -> str:
        return f"builds/{self.key}/{self.sha256}.piece"


class Stored(Record):
    """The record of a build in the archive, with the files needed to restore that build."""

    piece: Piece
    base: Piece | None = None  # the whole build that `piece` is a delta against


def open_archive(settings: Settings) -> "Archive | None":
    """Return the shared build cache, or None if it is unset, or remote while lab is offline."""
    address = settings.cache
    if not address or (settings.offline and "://" in address.removeprefix("file://")):
        return None
    return Archive(settings, address)


class Archive:
    """A cache of TVM builds that several machines share.

    Reading only saves time, so a read error is printed as a notice. A write error is raised.
    """

    def __init__(self, settings: Settings, address: str) -> None:
        self.address, self._settings = address, settings
        self._files = FileStore(address)
        self.is_read_only = address.lower().startswith(("http://", "https://"))

    def records(self) -> dict[str, Stored]:
        """Return the record of every shared build by its key, or {} if they cannot be read."""
        if self.is_read_only:
            return _records_over_http(
                self._settings, self.address, int(time.time() / _INDEX_SECONDS)
            )
        try:
            records = self._list_records()
            if not records:
                self._check_access()
            return records
        except Exception as error:  # Each of fsspec's back ends has errors of its own.
            _cannot_read(self.address, error)
            return {}

    def has_pieces(self, stored: Stored) -> bool:
        """Return whether the build's files are in the archive, checking only their sizes."""
        pieces = filter(None, (stored.piece, stored.base))
        return all(self._files.size(piece.name) == piece.size for piece in pieces)

    def pull(self, entry: BuildEntry) -> Record | None:
        """Download a shared build into `entry` and return its record.

        Return None if the archive lacks the build or cannot be read.
        """
        try:
            stored = self.records().get(entry.key) if self.is_read_only else self._record(entry.key)
            if stored is None:
                self._check_access()
                return None
            with progress.step(f"Fetching the build of {stored.commit[:10]} from the shared cache"):
                return self._unpack(stored, entry)
        except Exception as error:
            _cannot_read(self.address, error)
            return None

    def push(self, entry: BuildEntry, record: Record, neighbour: Stored | None = None) -> Stored:
        """Upload the build in `entry` to the archive, and return its record there.

        `neighbour` is the archived build of a nearby commit. If a delta against the neighbour's
        base build saves enough space, the delta is uploaded in place of the whole build.
        """
        base = neighbour and (neighbour.base or neighbour.piece)
        data = self._delta(entry, base) if base else None
        if data is None:
            data, base = entry.archive.read_bytes(), None
        piece = Piece(key=entry.key, sha256=sha256_of(data), size=len(data))
        stored = Stored(**record.model_dump(exclude={"timing"}), piece=piece, base=base)
        self._files.write(piece.name, data)
        self._files.write(
            f"builds/{entry.key}/{RECORD}", _to_document(**stored.model_dump(exclude_none=True))
        )
        self.write_index({entry.key: stored})
        return stored

    def write_index(self, newer: dict[str, Stored]) -> None:
        """Rewrite the archive's index with the records in `newer` added.

        Another writer may overwrite the index with an older list, so this checks after each write
        and repeats until the index is up to date.
        """
        written = None
        while written != (records := self._list_records() | newer):
            self._files.write(INDEX, _to_document(builds=dict(sorted(records.items()))))
            written = records

    def _check_access(self) -> None:
        """Raise PermissionError if the store denies access.

        A store that forbids everything looks empty, so this requests the index file by name.
        """
        if not self.is_read_only:
            with suppress(FileNotFoundError):
                self._files.read(INDEX)

    def _list_records(self) -> dict[str, Stored]:
        """Return the index's records, corrected by a listing of the build folders if allowed."""
        records: dict[str, Stored] = {}
        with suppress(ValueError):
            records = _parse_index(self._files.read_if_exists(INDEX) or b"")
        keys = self._files.names("builds")
        if keys is None:
            return records
        return {key: stored for key in keys if (stored := records.get(key) or self._record(key))}

    def _record(self, key: str) -> Stored | None:
        # The record may be damaged, or written by an older version of lab.
        with suppress(ValidationError, NotADirectoryError):
            text = self._files.read_if_exists(f"builds/{key}/{RECORD}")
            return Stored.model_validate_json(text) if text else None
        return None

    def _unpack(self, stored: Stored, entry: BuildEntry) -> Record:
        if stored.piece.key != entry.key or stored.error:
            raise ValueError(f"the record of {entry.key} is damaged")
        record = Record(**stored.model_dump(exclude={"piece", "base", "timing"}))
        if stored.base:
            import hdiffpatch

            tar = hdiffpatch.apply(self._base_tar(stored.base), self._fetch(stored.piece))
            if sha256_of(tar) != stored.content:
                raise ValueError(f"the delta of {entry.key} does not produce the recorded hash")
            data = zstd.compress(tar, level=1)
        else:
            data = self._local_copy(stored.piece) or self._fetch(stored.piece)
        entry.clear()
        entry.archive.write_bytes(data)
        record.sha256 = sha256_of(data)
        entry.write(record)
        return record

    def _delta(self, entry: BuildEntry, base: Piece) -> bytes | None:
        """Return the build as a delta against `base`, or None if it should be stored whole.

        Deltas grow with the distance from their base. Once a delta reaches the mean size of the
        base and its earlier deltas, or half the size of the base, a new base is cheaper.
        """
        import hdiffpatch

        try:
            old = self._base_tar(base)
        except (OSError, ValueError):
            return None
        delta = hdiffpatch.diff(old, entry.tar(), compression="zstd")
        sizes = [base.size, *(s.piece.size for s in self.records().values() if s.base == base)]
        return delta if len(delta) < min(sum(sizes) / len(sizes), base.size / 2) else None

    def _base_tar(self, base: Piece) -> bytes:
        """Return the uncompressed tar file of a base build.

        The download is cached, so that each later delta against this base takes only one fetch.
        """
        data = self._local_copy(base)
        if data is None:
            data = self._fetch(base)
            state.write_atomic(self._download_path(base), data)
        return zstd.decompress(data)

    def _local_copy(self, piece: Piece) -> bytes | None:
        """Return the piece's content if an intact copy is on this machine, or else None."""
        for path in (
            BuildEntry(self._settings.home, piece.key).archive,
            self._download_path(piece),
        ):
            if has_hash(path, piece.sha256):
                state.mark_used(path)
                return path.read_bytes()
        return None

    def _download_path(self, piece: Piece) -> Path:
        return self._settings.home / "builds" / piece.sha256

    def _fetch(self, piece: Piece) -> bytes:
        if self.is_read_only:
            data = read_url(self._settings, self.address, piece.name)
        else:
            data = self._files.read(piece.name)
        if sha256_of(data) != piece.sha256:
            raise ValueError(f"{piece.name} does not have its recorded hash")
        return data


@lru_cache(maxsize=4)
def _records_over_http(settings: Settings, address: str, time_slot: int) -> dict[str, Stored]:
    """Return the records of an archive served over HTTP, cached until `time_slot` changes."""
    try:
        return _parse_index(read_url(settings, address, INDEX))
    except Exception as error:
        _cannot_read(address, error)
        return {}


def _parse_index(text: bytes) -> dict[str, Stored]:
    match json.loads(text):
        case {"format": state.FORMAT, "builds": dict(builds)}:
            records = {}
            for key, fields in builds.items():
                with suppress(ValidationError):
                    records[key] = Stored.model_validate(fields)
            return records
    raise ValueError(f"{INDEX} is not an index of format {state.FORMAT}")


def _to_document(**fields: object) -> bytes:
    return to_json({"format": state.FORMAT, **fields}, exclude_none=True)


def _cannot_read(address: str, error: Exception) -> None:
    if isinstance(error, PermissionError):
        _notice_once(
            f"The shared cache {address} refuses lab: {error}\n"
            "Check the credentials and the clock. An empty bucket gives the same error if lab is "
            "not allowed to list it."
        )
    else:
        progress.notice(f"Cannot read the shared cache {address}: {error}")


_notice_once = cache(progress.notice)
