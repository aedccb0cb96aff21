"""Unpacks a stranger's archive: plain files only, inside the folder only, and only so much."""

import gzip
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO

from lab.errors import InputError
from lab.text import format_size

_TAR = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_BY_HAND = "Look at it yourself, and give the files that the script needs with --attach."
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError),
    # What zipfile raises for a password and for an unknown compression.
    RuntimeError,
    # One name used for both a file and a folder.
    *(FileExistsError, NotADirectoryError, IsADirectoryError),
)


@dataclass
class Allowance:
    """What is left for all the archives of one report together."""

    bytes: int = 1 << 30
    files: int = 2000


def is_archive(name: str) -> bool:
    # By name, not by content: .npz and .pt files are zips too, and must stay whole.
    return name.lower().endswith((".zip", ".gz", *_TAR))


def unpack(archive: Path, folder: Path, allowance: Allowance) -> None:
    """Write the archive's files under `folder`. Archives inside it are left packed."""
    try:
        for name, content in _members(archive):
            allowance.files -= 1
            if allowance.files < 0:
                raise _refusal(archive, f"more than {Allowance.files} files")
            path = _inside(archive, name)
            if content and not any(part[0] == "." or part == "__MACOSX" for part in path.parts):
                _write(archive, content, folder / path, allowance)
    except _DAMAGE as error:
        raise InputError(f"{archive.name} cannot be unpacked: {error}.", _BY_HAND) from None


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes] | BufferedIOBase | None]]:
    """Each member's name, with its content unless it is a folder."""
    if archive.name.lower().endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if stat.S_ISLNK(entry.external_attr >> 16):
                    raise _refusal(archive, f"a link, {entry.filename!r}")
                yield entry.filename, None if entry.is_dir() else zipped.open(entry)
    elif archive.name.lower().endswith(_TAR):
        with tarfile.open(archive) as tar:
            for member in tar:
                if not (member.isfile() or member.isdir()):
                    raise _refusal(archive, f"a link or a device, {member.name!r}")
                # Skipping a member still inflates it, so even a hidden one must not be huge.
                if member.size > Allowance.bytes:
                    raise _refusal(archive, f"more than {format_size(Allowance.bytes)}")
                yield member.name, tar.extractfile(member)
    else:
        with gzip.open(archive) as content:
            yield archive.stem, content


def _inside(archive: Path, name: str) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or ":" in name:
        raise _refusal(archive, f"a path that leaves its folder, {name!r}")
    if not name.isprintable() or len(name.encode()) > 250:
        raise _refusal(archive, f"a name that no file can have, {name[:80]!r}")
    return path


def _write(
    archive: Path, content: IO[bytes] | BufferedIOBase, path: Path, allowance: Allowance
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with content, path.open("wb") as file:
        # Counted as it is written, since the sizes that an archive declares may lie.
        while chunk := content.read(1 << 20):
            allowance.bytes -= len(chunk)
            if allowance.bytes < 0:
                raise _refusal(archive, f"more than {format_size(Allowance.bytes)}")
            file.write(chunk)


def _refusal(archive: Path, what: str) -> InputError:
    return InputError(f"{archive.name} is not unpacked: it holds {what}.", _BY_HAND)
