"""Compare the files that a build really read with the files that its fingerprint covers.

A fingerprint selects files by path alone. A build may also read files outside the fingerprint, such
as a header under apps/, and it never reads some that are inside, such as the sources of another
back end.
"""

import fnmatch
import glob
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence

from lab import state
from lab.history.commits import read_tree
from lab.history.git import Git
from lab.project.layout import Role, role

_HEADERS = (".h", ".hh", ".hpp", ".cuh", ".inc")
_SOURCES = (*_HEADERS, ".c", ".cc", ".cpp", ".cu", ".mm")
# A failed build does not report which files it read or lacked, so any of these may matter.
ANY_BUILD_FILE = (*(f"*{ending}" for ending in _SOURCES), "*.cmake", "*CMakeLists.txt")


def outside_patterns(
    read: Iterable[str], folders: Iterable[str], probed: Iterable[str]
) -> list[str]:
    """Return globs for files outside the fingerprint that affect a build, or would if present.

    `read` lists the files that the build read, `folders` is its include path, and `probed` names
    the headers whose presence it tests.
    """
    patterns = {f"*/{glob.escape(name)}" for name in probed}
    for path in read:
        if role(path) is not Role.NATIVE:
            folder, ending = posixpath.dirname(path), posixpath.splitext(path)[1]
            # In the same folder, a CMake glob may pick up a new source, or an #include a new
            # header.
            beside = f"{glob.escape(folder)}/*{ending}"
            patterns.add(beside if folder and ending in _SOURCES else glob.escape(path))
    for folder in folders:
        if role(f"{folder}/a.h") is not Role.NATIVE:
            patterns.update(f"{glob.escape(folder)}/*{ending}" for ending in _HEADERS)
    return sorted(patterns)


def outside_digest(git: Git, commit: str, patterns: Sequence[str]) -> str:
    """Hash the commit's files that match `patterns` and are not covered by its fingerprint."""
    wanted = re.compile("|".join(map(fnmatch.translate, patterns)))
    entries = (entry for entry in (read_tree(git, commit) if patterns else ()) if entry.exists)
    found = (x for x in entries if role(x.path) is not Role.NATIVE and wanted.match(x.path))
    return state.digest(sorted((entry.path, entry.mode, entry.id) for entry in found))


def changes_only_unread_files(git: Git, built: str, commit: str, read: Collection[str]) -> bool:
    """Return whether the build of commit `built`, which read the files in `read`, fits `commit`.

    That is true if the only native changes are edits to sources that the build never read. An added
    or deleted native file always needs a new build, because a CMake glob may pick it up.
    """
    options = ("-r", "-z", "--name-status", "--no-renames", "--ignore-submodules=none")
    fields = git("diff-tree", *options, built, commit).split("\0")[:-1]
    return all(
        status == "M"
        and path.startswith(("src/", "vta/"))
        and path.endswith(_SOURCES)
        and path not in read
        for status, path in zip(fields[::2], fields[1::2], strict=True)
        if role(path) is Role.NATIVE
    )
