"""The files of an archive: in a folder, at an fsspec URL, or read-only over HTTP."""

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
    """On an object store it needs the rights to get and to put objects, and no other."""

    def __init__(self, address: str) -> None:
        self._address = address

    def read(self, name: str) -> bytes:
        return bytes(self._files.cat_file(self._path(name)))

    def read_if_there(self, name: str) -> bytes | None:
        """Raises PermissionError if the store refuses lab's credentials."""
        try:
            return self.read(name)
        except FileNotFoundError:
            return None
        except PermissionError as error:
            if self._may_be_missing(error):
                return None
            raise

    def _may_be_missing(self, error: PermissionError) -> bool:
        """S3 tells one who may not list a bucket that a missing object is forbidden.

        An expired token, a wrong key and a skewed clock each have words of their own.
        """
        return "file" not in self._files.protocol and bool(_FORBIDDEN.search(str(error)))

    def size(self, name: str) -> int | None:
        with suppress(FileNotFoundError, PermissionError):
            return int(self._files.size(self._path(name)))
        return None

    def names(self, folder: str) -> set[str] | None:
        """None if it cannot be listed."""
        with suppress(FileNotFoundError, PermissionError):
            listed = self._files.ls(self._path(folder), detail=False)
            return {path.rstrip("/").rpartition("/")[2] for path in listed}
        return None

    def write(self, name: str, data: bytes) -> None:
        """Whole or not at all, as an object store does by itself."""
        path = self._path(name)
        if "file" in self._files.protocol:
            state.write_atomic(Path(path), data)
            return
        try:
            self._files.pipe_file(path, data)
        except FileNotFoundError:  # It has real folders. On S3 this could try to make the bucket.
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
