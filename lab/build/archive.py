"""Builds that machines share, at the address in the setting `cache`.

    index.json                the record of every build, by its key
    builds/KEY/record.json
    builds/KEY/SHA256.piece   the build's archive, or a delta against that of one whole build

A piece is named by its hash and written first, so whichever record stays when two machines write
at once describes a piece that is there.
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
_INDEX_SECONDS = 600  # for which one answer of an HTTP server is good


class Piece(BaseModel):
    key: Annotated[str, Field(pattern=r"^\w+$")]
    sha256: Sha256
    size: int

    @property
    def name(self) -> str:
        return f"builds/{self.key}/{self.sha256}.piece"


class Stored(Record):
    piece: Piece
    base: Piece | None = None  # the whole build that `piece` is a delta against


def open_archive(settings: Settings) -> "Archive | None":
    address = settings.cache
    if not address or (settings.offline and "://" in address.removeprefix("file://")):
        return None
    return Archive(settings, address)


class Archive:
    """Reading only saves time, so a fault in it is a notice. A fault in writing is raised."""

    def __init__(self, settings: Settings, address: str) -> None:
        self.address, self._settings = address, settings
        self._files = FileStore(address)
        self.is_read_only = address.lower().startswith(("http://", "https://"))

    def records(self) -> dict[str, Stored]:
        if self.is_read_only:
            return _served(self._settings, self.address, int(time.time() / _INDEX_SECONDS))
        try:
            records = self._listed()
            if not records:
                self._check_access()
            return records
        except Exception as error:  # Each of fsspec's back ends has errors of its own.
            _cannot_read(self.address, error)
            return {}

    def holds(self, stored: Stored) -> bool:
        """Whether its pieces are there, by their sizes."""
        pieces = filter(None, (stored.piece, stored.base))
        return all(self._files.size(piece.name) == piece.size for piece in pieces)

    def pull(self, entry: BuildEntry) -> Record | None:
        try:
            stored = self.records().get(entry.key) if self.is_read_only else self._record(entry.key)
            if stored is None:
                self._check_access()
                return None
            with progress.step(f"Taking the build of {stored.commit[:10]} from the shared cache"):
                return self._unpack(stored, entry)
        except Exception as error:
            _cannot_read(self.address, error)
            return None

    def push(self, entry: BuildEntry, record: Record, neighbour: Stored | None = None) -> Stored:
        """As a delta against the base of `neighbour`, for as long as that saves room."""
        base = neighbour and (neighbour.base or neighbour.piece)
        data = self._delta(entry, base) if base else None
        if data is None:
            data, base = entry.archive.read_bytes(), None
        piece = Piece(key=entry.key, sha256=sha256_of(data), size=len(data))
        stored = Stored(**record.model_dump(exclude={"timing"}), piece=piece, base=base)
        self._files.write(piece.name, data)
        self._files.write(
            f"builds/{entry.key}/{RECORD}", _document(**stored.model_dump(exclude_none=True))
        )
        self.write_index({entry.key: stored})
        return stored

    def write_index(self, newer: dict[str, Stored]) -> None:
        """Another writer may replace it with an older view, so look again after writing."""
        written = None
        while written != (records := self._listed() | newer):
            self._files.write(INDEX, _document(builds=dict(sorted(records.items()))))
            written = records

    def _check_access(self) -> None:
        """A store that forbids everything looks empty, so its index is asked for by name."""
        if not self.is_read_only:
            with suppress(FileNotFoundError):
                self._files.read(INDEX)

    def _listed(self) -> dict[str, Stored]:
        """The index, corrected by the folders where they can be listed."""
        records: dict[str, Stored] = {}
        with suppress(ValueError):
            records = _parse_index(self._files.read_if_there(INDEX) or b"")
        keys = self._files.names("builds")
        if keys is None:
            return records
        return {key: stored for key in keys if (stored := records.get(key) or self._record(key))}

    def _record(self, key: str) -> Stored | None:
        with suppress(ValidationError, NotADirectoryError):  # It is damaged, or of an older lab.
            text = self._files.read_if_there(f"builds/{key}/{RECORD}")
            return Stored.model_validate_json(text) if text else None
        return None

    def _unpack(self, stored: Stored, entry: BuildEntry) -> Record:
        if stored.piece.key != entry.key or stored.error:
            raise ValueError(f"the record of {entry.key} is damaged")
        record = Record(**stored.model_dump(exclude={"piece", "base", "timing"}))
        if stored.base:
            import hdiffpatch

            tar = hdiffpatch.apply(self._whole(stored.base), self._fetch(stored.piece))
            if sha256_of(tar) != stored.content:
                raise ValueError(f"the delta of {entry.key} does not give its recorded hash")
            data = zstd.compress(tar, level=1)
        else:
            data = self._kept(stored.piece) or self._fetch(stored.piece)
        entry.clear()
        entry.archive.write_bytes(data)
        record.sha256 = sha256_of(data)
        entry.write(record)
        return record

    def _delta(self, entry: BuildEntry, base: Piece) -> bytes | None:
        """Deltas grow with the distance. One above the mean so far is the time for a new base."""
        import hdiffpatch

        try:
            old = self._whole(base)
        except (OSError, ValueError):
            return None
        delta = hdiffpatch.diff(old, entry.tar(), compression="zstd")
        sizes = [base.size, *(s.piece.size for s in self.records().values() if s.base == base)]
        return delta if len(delta) < min(sum(sizes) / len(sizes), base.size / 2) else None

    def _whole(self, base: Piece) -> bytes:
        """Its tar. The piece is kept, so that each later neighbour is one fetch away."""
        data = self._kept(base)
        if data is None:
            data = self._fetch(base)
            state.write_atomic(self._download(base), data)
        return zstd.decompress(data)

    def _kept(self, piece: Piece) -> bytes | None:
        for path in (BuildEntry(self._settings.home, piece.key).archive, self._download(piece)):
            if has_hash(path, piece.sha256):
                state.mark_used(path)
                return path.read_bytes()
        return None

    def _download(self, piece: Piece) -> Path:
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
def _served(settings: Settings, address: str, period: int) -> dict[str, Stored]:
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


def _document(**fields: object) -> bytes:
    return to_json({"format": state.FORMAT, **fields}, exclude_none=True)


def _cannot_read(address: str, error: Exception) -> None:
    if isinstance(error, PermissionError):
        _say_once(
            f"The shared cache {address} refuses lab: {error}\n"
            "Check the credentials and the clock. An empty bucket that lab may not list answers "
            "so too."
        )
    else:
        progress.notice(f"Cannot read the shared cache {address}: {error}")


_say_once = cache(progress.notice)
