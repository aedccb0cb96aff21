"""Downloads, kept under their hash and checked against it at every use."""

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

_AT_ONCE = 4
_CHUNK = 1 << 18


@dataclass(frozen=True)
class Download:
    filename: str
    sha256: str
    size: int
    address: Callable[[], str]  # asked only if the file is needed: finding it may take a request


def fetch(settings: Settings, downloads: Sequence[Download], title: str) -> list[Path]:
    """The path of each file, in order."""
    paths = [settings.home / "downloads" / file.sha256 for file in downloads]
    missing = [
        (file, path) for file, path in zip(downloads, paths, strict=True) if not _whole(path)
    ]
    if not missing:
        return paths
    total = sum(file.size for file, _ in missing)
    abandoned = threading.Event()
    with (
        progress.step(f"Downloading {title} ({format_size(total)})", total or None) as step,
        ThreadPoolExecutor(_AT_ONCE) as pool,
    ):
        try:
            begun = [pool.submit(_fetch_one, settings, f, p, step, abandoned) for f, p in missing]
            for future in as_completed(begun):
                future.result()
        finally:
            abandoned.set()
    return paths


def _whole(path: Path) -> bool:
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
        if abandoned.is_set() or _whole(path):
            return
        seen = hashlib.sha256()
        try:
            with partial.open("wb") as out:
                for chunk in _chunks(settings, file):
                    if abandoned.is_set():
                        return
                    seen.update(chunk)
                    step.advance(out.write(chunk))
            if seen.hexdigest() != file.sha256:
                raise NetworkError(
                    f"{file.filename} came with the hash {seen.hexdigest()}, not {file.sha256}.",
                    "It was thrown away. Run again; if it repeats, the mirror serves another file.",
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
