"""Map between commits and the version that each reports as `tvm.__version__`."""

import bisect
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from packaging.version import InvalidVersion, Version

from lab.history.commits import read_blobs
from lab.history.git import Git

_FILES = ("python/tvm/libinfo.py", "python/tvm/_ffi/libinfo.py")
# From 2026-06-03 a build generates this file from git tags, and the version written in the tree is
# stale.
GENERATED = "python/tvm/_version.py"
_READS_GENERATED = re.compile(r"\b_version import\b")


def read_version(git: Git, commit: str) -> Version | None:
    """Return the `tvm.__version__` of this commit when built from a clone, or None if unknown."""
    return generated_version(git, commit) or _declared_version(_libinfo_text(git, commit))


def generated_version(git: Git, commit: str) -> Version | None:
    """Return the version to write into `_version.py`, or None if the tree does not use it."""
    return (
        _version_from_tags(git, commit)
        if _READS_GENERATED.search(_libinfo_text(git, commit))
        else None
    )


def commits_with_version(git: Git, line: Sequence[str], version: Version) -> list[str]:
    """Return the commits in `line`, oldest first, that report this development version.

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
        return _declared_version(text), bool(_READS_GENERATED.search(text))

    tagged, span = None, []
    for at, commit in enumerate(line):
        written, is_generated = read(*blobs[at * len(_FILES) : (at + 1) * len(_FILES)])
        tagged = tags.get(commit, tagged)
        if ((is_generated and tagged) or written) == version:
            span.append(commit)
    return span


def commit_by_dev_number(git: Git, line: Sequence[str], version: Version) -> str | None:
    """Return the commit in `line` that a numbered development version refers to, or None.

    For example, `0.14.dev273` is the commit that is 273 commits ahead of the tag v0.14.dev0.
    """
    tag = _development_tags(git).get(as_dev0(version))
    if tag is None:
        return None

    def ahead(commit: str) -> int:
        return int(git("rev-list", "--count", f"{tag}..{commit}", "--"))

    place = bisect.bisect_left(line, version.dev or 0, key=ahead)
    if place == len(line) or ahead(line[place]) != version.dev:
        return None
    is_after_tag = git.ask("merge-base", "--is-ancestor", tag, line[place]) is not None
    return line[place] if is_after_tag else None


def as_dev0(version: Version) -> Version:
    return Version(f"{version.base_version}.dev0")


def _development_tags(git: Git) -> dict[Version, str]:
    listed = git("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", "refs/tags")
    tags = re.findall(r"(?m)^refs/tags/v(\d+(?:\.\d+)+\.dev0?) (?:\w+ )?(\w+) ?$", listed)
    return {Version(name): commit for name, commit in tags}


def _libinfo_text(git: Git, commit: str) -> str:
    return "\n".join(read_blobs(git, [f"{commit}:{path}" for path in _FILES]).values())


def _declared_version(text: str) -> Version | None:
    """Return the version that the source text assigns to `__version__`, or None."""
    found = re.search(r"""__version__ = ["'](.+?)["']""", text)
    with suppress(InvalidVersion):
        return Version(found[1] if found else "")
    return None


def _version_from_tags(git: Git, commit: str) -> Version | None:
    """Compute the commit's version from git tags, as setuptools_scm does.

    A tagged commit has its tag's version. Any other commit has the next version, with its distance
    from the tag as the dev number.
    """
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
