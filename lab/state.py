"""Stored files: written whole or not at all, locked between processes, and versioned."""

import hashlib
import json
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from lab import progress
from lab.errors import InputError

FORMAT = 1


@cache
def bundled(name: str) -> Path:
    """The folder `images` or `cases`: inside the package when installed, beside it in a clone."""
    package = Path(__file__).resolve().parent
    installed = package / "_data" / name
    return installed if installed.is_dir() else package.parent / name


def digest(*parts: object) -> str:
    """A key for JSON-like inputs, the same on every machine."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomic(path: Path, data: str | bytes | IO[bytes], private: bool = False) -> None:
    """Replace `path`, so that a kill or a full disk leaves the old content as it was.

    Only its owner can read a `private` file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        partial.touch(0o600 if private else 0o666)
        with partial.open("wb") as file:
            if isinstance(data, str | bytes):
                file.write(data.encode() if isinstance(data, str) else data)
            else:
                shutil.copyfileobj(data, file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, document: dict[str, Any], private: bool = False) -> None:
    write_atomic(path, json.dumps({"format": FORMAT, **document}, indent=1) + "\n", private)


def check_format(version: object, path: Path) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this lab reads up to format {FORMAT}.",
            "Upgrade lab: pip install --upgrade tvm-lab",
        )


def read_json(path: Path) -> dict[str, Any] | None:
    """A stored document, or None if it is missing or damaged. A newer format is refused."""
    try:
        document = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    if not isinstance(document, dict):
        return None
    check_format(document.get("format"), path)
    return document


@contextmanager
def locked(home: Path, name: str, waiting_for: str | None = None) -> Iterator[None]:
    """Hold `name` against other threads and processes. The kernel frees it after a kill."""
    from filelock import FileLock, Timeout

    lock = FileLock(home / "mutex" / f"{name}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        with progress.step(f"Waiting for another lab to finish {waiting_for or name}"):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def mark_used(path: Path) -> None:
    """Record a use in the time of `path`, which is what `lab prune` orders by."""
    with suppress(OSError):
        os.utime(path)


def remove_tree(path: Path) -> None:
    """Remove a folder if it exists, even one whose owner took away its own permissions."""
    shutil.rmtree(path, ignore_errors=True)
    if not path.is_dir():
        return
    path.chmod(stat.S_IRWXU)
    for folder, names, _ in os.walk(path):
        for child in (Path(folder, name) for name in names):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    shutil.rmtree(path)
