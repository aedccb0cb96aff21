"""Safely unpacks untrusted zip, tar and gzip files.

Only regular files are written, only inside the target folder, and only up to a limit on their
number and total size.
"""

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
_UNPACK_ADVICE = "Look at it yourself, and give the files that the script needs with --attach."
_UNPACK_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError),
    # zipfile raises this for an encrypted member and for an unknown compression method.
    RuntimeError,
    # These are raised when one name is used for both a file and a folder.
    *(FileExistsError, NotADirectoryError, IsADirectoryError),
)


@dataclass
class Allowance:
    """The bytes and files that may still be unpacked, shared by all attachments of a report."""

    bytes: int = 1 << 30
    files: int = 2000


def is_packed(name: str) -> bool:
    """Return whether `name` has the extension of a zip, tar or gzip file."""
    # The content is not checked, because .npz and .pt files are zip files that must stay packed.
    return name.lower().endswith((".zip", ".gz", *_TAR))


def unpack(packed: Path, folder: Path, allowance: Allowance) -> None:
    """Extract a zip, tar or gzip file into `folder`, deducting its contents from `allowance`.

    Hidden files are skipped, and nested zip and tar files are not unpacked.
    """
    try:
        for name, content in _members(packed):
            allowance.files -= 1
            if allowance.files < 0:
                raise _refusal(packed, f"more than {Allowance.files} files")
            path = _safe_path(packed, name)
            if content and not any(part[0] == "." or part == "__MACOSX" for part in path.parts):
                _write(packed, content, folder / path, allowance)
    except _UNPACK_ERRORS as error:
        raise InputError(f"{packed.name} cannot be unpacked: {error}.", _UNPACK_ADVICE) from None


def _members(packed: Path) -> Iterator[tuple[str, IO[bytes] | BufferedIOBase | None]]:
    """Yield the name and content of each member of a zip, tar or gzip file.

    The content is None for a folder. A link or a device raises `InputError`.
    """
    if packed.name.lower().endswith(".zip"):
        with zipfile.ZipFile(packed) as zipped:
            for entry in zipped.infolist():
                if stat.S_ISLNK(entry.external_attr >> 16):
                    raise _refusal(packed, f"a link, {entry.filename!r}")
                yield entry.filename, None if entry.is_dir() else zipped.open(entry)
    elif packed.name.lower().endswith(_TAR):
        with tarfile.open(packed) as tar:
            for member in tar:
                if not (member.isfile() or member.isdir()):
                    raise _refusal(packed, f"a link or a device, {member.name!r}")
                # Skipping a member still decompresses it, so even a hidden file must not be huge.
                if member.size > Allowance.bytes:
                    raise _refusal(packed, f"more than {format_size(Allowance.bytes)}")
                yield member.name, tar.extractfile(member)
    else:
        with gzip.open(packed) as content:
            yield packed.stem, content


def _safe_path(packed: Path, name: str) -> PurePosixPath:
    """Return a member's name as a relative path, or raise `InputError` if the name is unsafe."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or ":" in name:
        raise _refusal(packed, f"a path that leaves its folder, {name!r}")
    if not name.isprintable() or len(name.encode()) > 250:
        raise _refusal(packed, f"a name that no file can have, {name[:80]!r}")
    return path


def _write(
    packed: Path, content: IO[bytes] | BufferedIOBase, path: Path, allowance: Allowance
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with content, path.open("wb") as file:
        # Bytes are counted as they are written, because the declared sizes may be false.
        while chunk := content.read(1 << 20):
            allowance.bytes -= len(chunk)
            if allowance.bytes < 0:
                raise _refusal(packed, f"more than {format_size(Allowance.bytes)}")
            file.write(chunk)


def _refusal(packed: Path, what: str) -> InputError:
    return InputError(f"{packed.name} is not unpacked: it contains {what}.", _UNPACK_ADVICE)
