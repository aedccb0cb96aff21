"""The folder that gets what a script writes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.errors import InputError


def require_new(folder: Path | None) -> None:
    """A stranger's script chooses the names, so it gets no folder that holds anything."""
    if folder is None:
        return
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"--keep: {folder} is in use.", "Name a new or empty folder.")
    nearest = next(x for x in (folder, *folder.absolute().parents) if x.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--keep: {folder} cannot be written.", "Name another folder.")


@contextmanager
def staging(folder: Path | None) -> Iterator[Path | None]:
    """A place on the same disk for the files of every run, of which one is kept."""
    if folder is None:
        yield None
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".lab-", dir=folder) as name:
        yield Path(name)


def move(written: Path, folder: Path) -> tuple[str, ...]:
    """Gives the paths that the files then have."""
    files = sorted(path.relative_to(written) for path in written.rglob("*") if path.is_file())
    for entry in list(written.glob("*")):
        entry.rename(folder / entry.name)
    return tuple(str(folder / file) for file in files)
