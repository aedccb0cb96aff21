"""What a build really read, held against its fingerprint.

A fingerprint goes by where files lie. A build may also read files outside it, such as a header
under apps/, and it never reads some that are inside, such as the sources of another back end.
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
# A failed build does not say what it read, or what it missed.
ANY_BUILD_FILE = (*(f"*{ending}" for ending in _SOURCES), "*.cmake", "*CMakeLists.txt")


def outside_patterns(
    read: Iterable[str], folders: Iterable[str], probed: Iterable[str]
) -> list[str]:
    """Globs for the files outside the fingerprint that bear on a build, or would if they existed.

    `read` are the files that it read, `folders` its include path, and `probed` the names of the
    headers whose presence it tests.
    """
    patterns = {f"*/{glob.escape(name)}" for name in probed}
    for path in read:
        if role(path) is not Role.NATIVE:
            folder, ending = posixpath.dirname(path), posixpath.splitext(path)[1]
            # A new source beside it may be picked up by a glob, and a new header by an include.
            beside = f"{glob.escape(folder)}/*{ending}"
            patterns.add(beside if folder and ending in _SOURCES else glob.escape(path))
    for folder in folders:
        if role(f"{folder}/a.h") is not Role.NATIVE:
            patterns.update(f"{glob.escape(folder)}/*{ending}" for ending in _HEADERS)
    return sorted(patterns)


def outside_digest(git: Git, commit: str, patterns: Sequence[str]) -> str:
    """A digest of the commit's files that are outside its fingerprint and match the patterns."""
    wanted = re.compile("|".join(map(fnmatch.translate, patterns)))
    entries = (entry for entry in (read_tree(git, commit) if patterns else ()) if entry.exists)
    found = (x for x in entries if role(x.path) is not Role.NATIVE and wanted.match(x.path))
    return state.digest(sorted((entry.path, entry.mode, entry.id) for entry in found))


def changes_nothing_read(git: Git, built: str, commit: str, read: Collection[str]) -> bool:
    """Whether, of the native files, `commit` only edits sources that a build never read.

    A file that comes or goes may be picked up by a glob, so it always counts.
    """
    options = ("-r", "-z", "--name-status", "--no-renames", "--ignore-submodules=none")
    words = git("diff-tree", *options, built, commit).split("\0")[:-1]
    return all(
        status == "M"
        and path.startswith(("src/", "vta/"))
        and path.endswith(_SOURCES)
        and path not in read
        for status, path in zip(words[::2], words[1::2], strict=True)
        if role(path) is Role.NATIVE
    )
