"""The mark that makes a local layer count: a list of its files, by which damage shows."""

import os
from collections.abc import Iterator
from pathlib import Path

from lab import state

SEAL = ".complete"


def seal(folder: Path) -> None:
    state.write_atomic(folder / SEAL, b"\0".join(_listing(os.fsencode(folder))) + b"\0")


def sealed_at(folder: Path) -> int | None:
    """None without a seal. An empty one, as a power cut or an older lab leaves, proves nothing."""
    try:
        facts = (folder / SEAL).stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return facts.st_mtime_ns if facts.st_size else None


def damage(folder: Path) -> str | None:
    """A file that has gone, changed or come since the folder was sealed."""
    try:
        then = set((folder / SEAL).read_bytes().split(b"\0")) - {b""}
        now = set(_listing(os.fsencode(folder)))
    except OSError as error:
        return os.fsdecode(error.filename)
    # Python may add bytecode where no sandbox keeps the layer read-only.
    odd = then - now or {entry for entry in now - then if b"/__pycache__/" not in entry}
    return os.fsdecode(min(odd).rpartition(b"\t")[0][1:]) if odd else None


def _listing(top: bytes, under: bytes = b"") -> Iterator[bytes]:
    """Sizes and times, since hashing a toolchain would take longer than a run."""
    with os.scandir(top + under) as entries:
        for entry in entries:
            name = b"%s/%s" % (under, entry.name)
            if entry.is_dir(follow_symlinks=False):
                yield from _listing(top, name)
            elif under or entry.name != SEAL.encode():
                facts = entry.stat(follow_symlinks=False)
                # What a CI cache's tar keeps: the kind, the owner's rights, and whole seconds.
                mode = facts.st_mode & 0o170500
                yield b"%s\t%o %d %d" % (name, mode, facts.st_size, facts.st_mtime)
