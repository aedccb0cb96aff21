"""What the text of a TVM ref means. Pure, but for asking whether a folder is a checkout."""

import datetime
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from lab.errors import InputError

_KINDS = (
    "Give a version (0.26.0, 0.8.dev0), latest, a commit, a tag, a branch, a date (2021-11-03), "
    "pr/123, or the path of a checkout (./tvm)."
)


@dataclass(frozen=True)
class Latest:
    """The newest final release."""


@dataclass(frozen=True)
class Release:
    version: Version

    @property
    def tags(self) -> list[str]:
        """The spellings that TVM has given such a tag: v0.6, v0.8.0, v0.25.0.rc0."""
        base = self.version.base_version
        suffix = self.version.public.removeprefix(base).lstrip(".")
        bases = dict.fromkeys([base, f"{base}.0", base.removesuffix(".0")])
        endings = [f".{suffix}", suffix] if suffix else [""]
        return [f"v{base}{ending}" for base in bases for ending in endings]


@dataclass(frozen=True)
class Development(Release):
    """What a tree prints between releases: 0.8.dev0, or 0.14.dev273 if it counts from a tag."""


@dataclass(frozen=True)
class Unity:
    """The branch on which Relax was developed in 2023, whether or not a repository still has it."""


@dataclass(frozen=True)
class Day:
    """The main branch at the end of a day, UTC."""

    date: datetime.date


@dataclass(frozen=True)
class PullRequest:
    number: int


@dataclass(frozen=True)
class Checkout:
    """A working tree on disk, with its uncommitted edits."""

    path: Path


@dataclass(frozen=True)
class Name:
    """Anything else, for git to resolve."""

    text: str


Ref = Latest | Release | Unity | Day | PullRequest | Checkout | Name


def parse_ref(text: str) -> Ref:
    if not text or text.startswith("-") or re.search(r"[\x00-\x1f]", text):
        raise InputError(f"{text!r} is not a TVM ref.", _KINDS)
    if text == "latest":
        return Latest()
    if text == "unity":
        return Unity()
    if match := re.fullmatch(r"pr/([0-9]+)", text):
        return PullRequest(int(match[1]))
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return _day(text)
    if text.startswith(("/", ".", "~")):
        return _checkout(Path(text).expanduser())
    if re.match(r"\d+\.\d", text):
        return _release(text)
    if len(text) < 256 and Path(text, ".git").exists():
        return _checkout(Path(text))
    return Name(text)


def _day(text: str) -> Day:
    try:
        return Day(datetime.date.fromisoformat(text))
    except ValueError:
        raise InputError(f"{text} is not a date.", "Write it as YEAR-MONTH-DAY.") from None


def _checkout(path: Path) -> Checkout:
    if not (path / ".git").exists():
        raise InputError(f"{path} is not a git checkout.", "Give the top folder of a clone of TVM.")
    return Checkout(path.resolve())


def _release(text: str) -> Release | Name:
    try:
        version = Version(text)
    except InvalidVersion:
        return Name(text)
    # A development build's version ends in its commit: 0.9.dev0+g1a2b3c4d5.
    if match := re.match(r"g([0-9a-f]{7,40})\b", version.local or ""):
        return Name(match[1])
    return Development(Version(version.public)) if version.is_devrelease else Release(version)
