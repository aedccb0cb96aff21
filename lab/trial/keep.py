"""Manages the `--keep` folder, which receives the files that a script writes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.errors import InputError


def require_new(folder: Path | None) -> None:
    """Raise InputError unless the `--keep` folder is writable and either new or empty.

    The script chooses the file names and may be untrusted, so it must have nothing to overwrite.
    """
    if folder is None:
        return
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"--keep: {folder} exists and is not an empty folder.", "Name a new or empty folder."
        )
    nearest = next(x for x in (folder, *folder.absolute().parents) if x.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--keep: {folder} cannot be written.", "Name another folder.")


@contextmanager
def staging(folder: Path | None) -> Iterator[Path | None]:
    """Yield a temporary folder inside `folder`, or None if `folder` is None.

    Every repeat of a trial writes its files there. Being on the same disk lets the files of the
    reported repeat be moved into place.
    """
    if folder is None:
        yield None
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".lab-", dir=folder) as name:
        yield Path(name)


def move(written: Path, folder: Path) -> tuple[str, ...]:
    """Move everything in `written` into `folder`, and return the files' new paths."""
    files = sorted(path.relative_to(written) for path in written.rglob("*") if path.is_file())
    for entry in list(written.glob("*")):
        entry.rename(folder / entry.name)
    return tuple(str(folder / file) for file in files)
