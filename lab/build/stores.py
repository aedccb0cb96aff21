"""Access an archive's files: in a folder, at an fsspec URL, or read-only over HTTP."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from lab import state
from lab.settings import Settings

_FORBIDDEN = re.compile(r"(?i)access ?denied|permission denied|forbidden|not authorized|^$")


def read_url(settings: Settings, address: str, name: str) -> bytes:
    from lab.net import http

    with http.connect(settings, name) as session:
        response = session.get(f"{address.rstrip('/')}/{name}")
        response.raise_for_status()
        return response.content


class FileStore:
    """The files under a folder or an fsspec URL.

    On an object store such as S3, it needs only the permissions to get and to put objects.
    """

    def __init__(self, address: str) -> None:
        self._address = address

    def read(self, name: str) -> bytes:
        return bytes(self._files.cat_file(self._path(name)))

    def read_if_exists(self, name: str) -> bytes | None:
        """Return the file's content, or None if the file does not exist.

        Raise PermissionError if the store rejects lab's credentials.
        """
        try:
            return self.read(name)
        except FileNotFoundError:
            return None
        except PermissionError as error:
            if self._may_be_missing(error):
                return None
            raise

    def _may_be_missing(self, error: PermissionError) -> bool:
        """Return whether a permission error may only mean that the object does not exist.

        S3 reports a missing object as forbidden to a client that may not list the bucket. An
        expired token, a wrong key and a skewed clock each produce a different message.
        """
        return "file" not in self._files.protocol and bool(_FORBIDDEN.search(str(error)))

    def size(self, name: str) -> int | None:
        with suppress(FileNotFoundError, PermissionError):
            return int(self._files.size(self._path(name)))
        return None

    def names(self, folder: str) -> set[str] | None:
        """Return the names in `folder`, or None if the folder cannot be listed."""
        with suppress(FileNotFoundError, PermissionError):
            listed = self._files.ls(self._path(folder), detail=False)
            return {path.rstrip("/").rpartition("/")[2] for path in listed}
        return None

    def write(self, name: str, data: bytes) -> None:
        """Write a file atomically. Object stores do so by themselves."""
        path = self._path(name)
        if "file" in self._files.protocol:
            state.write_atomic(Path(path), data)
            return
        try:
            self._files.pipe_file(path, data)
        # This file system has real folders. They are not created in advance, because on S3 that
        # could try to create the bucket.
        except FileNotFoundError:
            self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
            self._files.pipe_file(path, data)

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        import fsspec

        files, root = fsspec.url_to_fs(self._address)
        return files, root

    @property
    def _files(self) -> Any:
        self._opened[0].invalidate_cache()
        return self._opened[0]

    def _path(self, name: str) -> str:
        return f"{self._opened[1].rstrip('/')}/{name}"
