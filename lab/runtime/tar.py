"""Copy files into and out of a container as tar streams.

Bind mounts would be simpler, but they do not work with a remote engine.
"""

import shutil
import stat
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from lab.runtime.protocol import Files

_CHUNK = 1 << 20


def flatten(files: Files) -> Iterator[tuple[str, Path | bytes]]:
    """Yield the name and content of every file, expanding folders recursively.

    A symbolic link inside a folder is yielded as a link, and is not followed.
    """
    for name, content in files.items():
        if isinstance(content, bytes) or not content.is_dir():
            yield name, content if isinstance(content, bytes) else content.resolve()
            continue
        for path in sorted(content.rglob("*")):
            if path.is_symlink() or path.is_file():
                yield f"{name}/{path.relative_to(content).as_posix()}", path


def write_files(folder: Path, files: Files) -> None:
    for name, content in flatten(files):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            shutil.copy2(content, path, follow_symlinks=False)


def stream_tar(files: Files, open_folders: Iterable[str] = ()) -> Iterator[bytes]:
    """Yield the chunks of a tar file that has `files` under `input/`, in bounded memory.

    The tar file also has an empty, world-writable folder for each of `open_folders`.
    """
    for folder in ("input", *open_folders):
        yield _header(folder, 0o777, type=tarfile.DIRTYPE)
    for name, content in flatten(files):
        name = f"input/{name}"
        if isinstance(content, bytes):
            size = len(content)
            yield _header(name, 0o644, size=size)
            yield from filter(None, [content])
        elif content.is_symlink():
            size = 0
            yield _header(name, 0o777, type=tarfile.SYMTYPE, linkname=str(content.readlink()))
        else:
            file_stat = content.stat()
            size = file_stat.st_size
            mode = 0o755 if file_stat.st_mode & stat.S_IXUSR else 0o644
            yield _header(name, mode, size=size, mtime=int(file_stat.st_mtime))
            with content.open("rb") as file:
                while chunk := file.read(_CHUNK):
                    yield chunk
        if padding := -size % tarfile.BLOCKSIZE:
            yield bytes(padding)
    yield bytes(2 * tarfile.BLOCKSIZE)


def small_tar(files: Files, limit: int) -> bytes | None:
    """Return the whole tar file that `stream_tar` makes, or None if it exceeds `limit` bytes."""
    archive = bytearray()
    for chunk in stream_tar(files):
        archive += chunk
        if len(archive) > limit:
            return None
    return bytes(archive)


def unpack_tar(chunks: Iterable[bytes], into: Path) -> None:
    """Extract the engine's tar stream of one folder, stripping the top-level folder's name."""

    def without_top(member: tarfile.TarInfo, path: str) -> tarfile.TarInfo | None:
        name = member.name.partition("/")[2]
        link = member.linkname.partition("/")[2] if member.islnk() else member.linkname
        return tarfile.data_filter(member.replace(name=name, linkname=link), path) if name else None

    into.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=into) as file:
        file.writelines(chunks)
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            archive.extractall(into, filter=without_top)


def _header(name: str, mode: int, **fields: object) -> bytes:
    member = tarfile.TarInfo(name)
    for field, value in {"mode": mode, "mtime": int(time.time()), **fields}.items():
        setattr(member, field, value)
    return member.tobuf()
