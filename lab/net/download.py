"""Download files into a cache that is keyed by hash, and verify the hash at every use."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from lab import progress, state
from lab.errors import NetworkError
from lab.net import http
from lab.settings import Settings
from lab.text import format_size

_PARALLEL_DOWNLOADS = 4
_CHUNK = 1 << 18


@dataclass(frozen=True)
class Download:
    """A file to download, with the hash that it must have."""

    filename: str
    sha256: str
    size: int
    # Returns the URL. It is called only for a file that is not cached, since finding the URL may
    # take a request.
    address: Callable[[], str]


def fetch(
    settings: Settings,
    downloads: Sequence[Download],
    title: str,
    stop: threading.Event | None = None,
) -> list[Path]:
    """Download the files that are not cached yet, and return every file's path, in order.

    Another thread can set `stop` to end the downloads early, which leaves some files missing.
    """
    paths = [settings.home / "downloads" / file.sha256 for file in downloads]
    missing = [
        (file, path) for file, path in zip(downloads, paths, strict=True) if not _is_intact(path)
    ]
    if not missing:
        return paths
    total = sum(file.size for file, _ in missing)
    abandoned = stop or threading.Event()
    with (
        progress.step(f"Downloading {title} ({format_size(total)})", total or None) as step,
        ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool,
    ):
        try:
            futures = [pool.submit(_fetch_one, settings, f, p, step, abandoned) for f, p in missing]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            abandoned.set()
            raise
    return paths


def _is_intact(path: Path) -> bool:
    """Return whether the cached file exists and matches the hash that is its name."""
    if not path.exists():
        return False
    state.mark_used(path)
    return state.file_sha256(path) == path.name


def _fetch_one(
    settings: Settings,
    file: Download,
    path: Path,
    step: progress.Activity,
    abandoned: threading.Event,
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".part")
    with state.locked(settings.home, f"download-{file.sha256[:16]}", file.filename):
        if abandoned.is_set() or _is_intact(path):
            return
        hasher = hashlib.sha256()
        try:
            with partial.open("wb") as out:
                for chunk in _chunks(settings, file):
                    if abandoned.is_set():
                        return
                    hasher.update(chunk)
                    step.advance(out.write(chunk))
            if hasher.hexdigest() != file.sha256:
                raise NetworkError(
                    f"{file.filename} came with the hash {hasher.hexdigest()}, not {file.sha256}.",
                    "The download was discarded. Run again; if this repeats, the mirror serves "
                    "a different file.",
                )
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _chunks(settings: Settings, file: Download) -> Iterator[bytes]:
    address = file.address()
    if address.startswith("file:"):
        with open(url2pathname(urlsplit(address).path), "rb") as local:
            yield from iter(lambda: local.read(_CHUNK), b"")
        return
    with (
        http.connect(settings, file.filename) as session,
        session.get(address, stream=True, headers={"Accept-Encoding": "identity"}) as response,
    ):
        response.raise_for_status()
        yield from response.iter_content(_CHUNK)
