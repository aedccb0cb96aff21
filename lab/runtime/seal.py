"""Mark a local layer as complete with a seal: a list of its files that reveals later damage."""

import os
from collections.abc import Iterator
from pathlib import Path

from lab import state

SEAL = ".complete"


def seal(folder: Path) -> None:
    """Mark the layer in `folder` as complete, by writing a list of its files."""
    state.write_atomic(folder / SEAL, b"\0".join(_listing(os.fsencode(folder))) + b"\0")


def sealed_at(folder: Path) -> int | None:
    """Return when the layer in `folder` was marked complete, in nanoseconds, or None if it is not.

    An empty seal file, as left by a power cut or an older version of lab, does not count.
    """
    try:
        stat = (folder / SEAL).stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return stat.st_mtime_ns if stat.st_size else None


def damaged_file(folder: Path) -> str | None:
    """Return a file that was removed, changed or added since `folder` was sealed, or None."""
    try:
        sealed = set((folder / SEAL).read_bytes().split(b"\0")) - {b""}
        current = set(_listing(os.fsencode(folder)))
    except OSError as error:
        return os.fsdecode(error.filename)
    # New bytecode is not damage: Python may add it when no sandbox keeps the layer read-only.
    changed = sealed - current or {
        entry for entry in current - sealed if b"/__pycache__/" not in entry
    }
    return os.fsdecode(min(changed).rpartition(b"\t")[0][1:]) if changed else None


def _listing(top: bytes, under: bytes = b"") -> Iterator[bytes]:
    """Yield the name, mode, size and modification time of every file under `top`.

    Contents are not hashed, since hashing a toolchain would take longer than a run.
    """
    with os.scandir(top + under) as entries:
        for entry in entries:
            name = b"%s/%s" % (under, entry.name)
            if entry.is_dir(follow_symlinks=False):
                yield from _listing(top, name)
            elif under or entry.name != SEAL.encode():
                stat = entry.stat(follow_symlinks=False)
                # Record only what survives a CI cache's tar: the file type, the owner's read and
                # execute bits, and whole seconds.
                mode = stat.st_mode & 0o170500
                yield b"%s\t%o %d %d" % (name, mode, stat.st_size, stat.st_mtime)
