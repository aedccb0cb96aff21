"""Write the files of a commit to a tar file, reading them directly from lab's git mirrors."""

import io
import os
import posixpath
import tarfile
from collections.abc import Callable, Iterable
from typing import BinaryIO

from lab.errors import Unbuildable
from lab.history.commits import read_tree
from lab.history.git import GitError
from lab.history.submodules import SourcePart

_SYMLINK = "120000"


def write_archive(
    parts: Iterable[SourcePart], target: BinaryIO, wanted: Callable[[str], bool] = lambda path: True
) -> None:
    """Write the files of a source tree and its submodules to `target` as a tar file.

    Only paths for which `wanted` returns true are included. This avoids `git archive`, which lets a
    tree's own .gitattributes drop or rewrite files.
    """
    with tarfile.open(fileobj=target, mode="w") as archive:
        for part in parts:
            _add_part(archive, part, wanted)


def _add_part(archive: tarfile.TarFile, part: SourcePart, wanted: Callable[[str], bool]) -> None:
    git = part.mirror.git
    with git.blobs() as read:
        for entry in read_tree(git, part.commit):
            path = posixpath.join(part.path, entry.path)
            if entry.is_submodule or not wanted(path):
                continue
            if ".." in path.split("/"):
                raise Unbuildable(f"The tree names a file outside itself: {path!r}.")
            if (content := read(entry.id)) is None:
                raise GitError(
                    f"Lab's copy of {part.mirror.name} has lost {path}.",
                    f"Delete {git.folder}; lab will fetch it again.",
                )
            member = tarfile.TarInfo(path)
            if entry.mode == _SYMLINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(content)
            else:
                member.size, member.mode = len(content), int(entry.mode, 8) & 0o111 | 0o644
            archive.addfile(member, io.BytesIO(content))
