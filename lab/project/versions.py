"""The versions that TVM's trees print, and the commits that print each."""

import bisect
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from packaging.version import InvalidVersion, Version

from lab.history.commits import read_blobs
from lab.history.git import Git

_FILES = ("python/tvm/libinfo.py", "python/tvm/_ffi/libinfo.py")
# From 2026-06-03 a build writes this file from the tags, and the version in the tree is stale.
GENERATED = "python/tvm/_version.py"
_READS_GENERATED = re.compile(r"\b_version import\b")


def read_version(git: Git, commit: str) -> Version | None:
    """What `tvm.__version__` is when the commit is built from a clone."""
    return generated_version(git, commit) or _written(_text(git, commit))


def generated_version(git: Git, commit: str) -> Version | None:
    """The version to write into `GENERATED`, if the tree reads that file."""
    return _described(git, commit) if _READS_GENERATED.search(_text(git, commit)) else None


def printing(git: Git, line: Sequence[str], version: Version) -> list[str]:
    """The commits of a line, oldest first, that are of this development version.

    Each commit's own files are read, since a line need not follow one chain of first parents.
    """
    names = "".join(f"{commit}:{path}\n" for commit in line for path in _FILES)
    answers = git("cat-file", "--batch-check=%(objectname)", stdin=names).splitlines()
    blobs = ["" if answer.endswith(" missing") else answer for answer in answers]
    texts = read_blobs(git, set(filter(None, blobs)))
    tags = {commit: tag for tag, commit in _development_tags(git).items()}

    @cache
    def read(*ids: str) -> tuple[Version | None, bool]:
        text = "\n".join(texts.get(blob, "") for blob in ids)
        return _written(text), bool(_READS_GENERATED.search(text))

    tagged, span = None, []
    for at, commit in enumerate(line):
        written, is_generated = read(*blobs[at * len(_FILES) : (at + 1) * len(_FILES)])
        tagged = tags.get(commit, tagged)
        if ((is_generated and tagged) or written) == version:
            span.append(commit)
    return span


def counted(git: Git, line: Sequence[str], version: Version) -> str | None:
    """`0.14.dev273` is the commit that is 273 commits ahead of the tag v0.14.dev0."""
    tag = _development_tags(git).get(first_of(version))
    if tag is None:
        return None

    def ahead(commit: str) -> int:
        return int(git("rev-list", "--count", f"{tag}..{commit}", "--"))

    place = bisect.bisect_left(line, version.dev or 0, key=ahead)
    if place == len(line) or ahead(line[place]) != version.dev:
        return None
    is_after_tag = git.ask("merge-base", "--is-ancestor", tag, line[place]) is not None
    return line[place] if is_after_tag else None


def first_of(version: Version) -> Version:
    return Version(f"{version.base_version}.dev0")


def _development_tags(git: Git) -> dict[Version, str]:
    listed = git("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", "refs/tags")
    tags = re.findall(r"(?m)^refs/tags/v(\d+(?:\.\d+)+\.dev0?) (?:\w+ )?(\w+) ?$", listed)
    return {Version(name): commit for name, commit in tags}


def _text(git: Git, commit: str) -> str:
    return "\n".join(read_blobs(git, [f"{commit}:{path}" for path in _FILES]).values())


def _written(text: str) -> Version | None:
    found = re.search(r"""__version__ = ["'](.+?)["']""", text)
    with suppress(InvalidVersion):
        return Version(found[1] if found else "")
    return None


def _described(git: Git, commit: str) -> Version | None:
    """A tag's own version, or else the next one with the distance, as setuptools_scm has it."""
    described = git.ask("describe", "--tags", "--long", "--abbrev=9", "--match=v[0-9]*", commit)
    with suppress(ValueError):
        name, distance, node = (described or "").rsplit("-", 2)
        tag = Version(name)
        if distance == "0":
            return tag
        if tag.is_devrelease:
            return Version(f"{tag.base_version}.dev{distance}+{node}")
        following = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), tag.public)
        return Version(f"{following}.dev{distance}+{node}")
    return None
