"""Helpers for the files that lab stores: atomic writes, file locks and format versions."""

import hashlib
import json
import os
import shutil
import stat
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from lab import progress
from lab.errors import InputError

FORMAT = 1
_thread_locks: dict[tuple[Path, str], threading.Lock] = {}


@cache
def bundled(name: str) -> Path:
    """Return the path of the `images` or `cases` folder that ships with lab.

    The folder is inside the package when lab is installed, and beside the package in a git clone.
    """
    package = Path(__file__).resolve().parent
    installed = package / "_data" / name
    return installed if installed.is_dir() else package.parent / name


def digest(*parts: object) -> str:
    """Return a short hash of JSON-like values that is the same on every machine."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomic(path: Path, data: str | bytes | IO[bytes], private: bool = False) -> None:
    """Write `path` atomically, so that a kill or a full disk leaves the old content intact.

    With `private`, only the file's owner can read it.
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
    """Raise InputError if the file at `path` has a newer format `version` than lab can read."""
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this lab reads up to format {FORMAT}.",
            "Upgrade lab: pip install --upgrade tvm-lab",
        )


def read_json(path: Path) -> dict[str, Any] | None:
    """Return the JSON object stored at `path`, or None if the file is missing or damaged.

    Raise InputError if the file's format is newer than this version of lab can read.
    """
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
    """Hold the file lock called `name` during the block, excluding other threads and processes.

    `waiting_for` describes the locked work in the progress message. The kernel releases the lock if
    the process is killed.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(home / "mutex" / f"{name}.lock")
    # A thread of this process shows its own progress, so waiting for it needs no message.
    with _thread_locks.setdefault((home, name), threading.Lock()):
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
    """Update the modification time of `path`, which `lab prune` treats as its last use."""
    with suppress(OSError):
        os.utime(path)


def remove_tree(path: Path) -> None:
    """Remove a folder if it exists, restoring the owner's permissions first where necessary."""
    shutil.rmtree(path, ignore_errors=True)
    if not path.is_dir():
        return
    path.chmod(stat.S_IRWXU)
    for folder, names, _ in os.walk(path):
        for child in (Path(folder, name) for name in names):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    shutil.rmtree(path)
