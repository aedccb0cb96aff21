"""Parse the text that names a TVM version. The only I/O is checking for a git checkout."""

import datetime
import re
from pathlib import Path

from packaging.version import InvalidVersion, Version

from lab.errors import InputError

_KINDS = (
    "Give a version (0.26.0, 0.8.dev0), latest, a commit, a tag, a branch, a date (2021-11-03), "
    "pr/123, or the path of a checkout (./tvm)."
)


# In order: a version, main at the end of a day in UTC, a pull request's number, a checkout with its
# uncommitted edits, or any other git name.
Ref = Version | datetime.date | int | Path | str


def tags_of(version: Version) -> list[str]:
    """Return the possible names of this version's tag, such as v0.6, v0.8.0 or v0.25.0.rc0."""
    base = version.base_version
    suffix = version.public.removeprefix(base).lstrip(".")
    bases = dict.fromkeys([base, f"{base}.0", base.removesuffix(".0")])
    endings = [f".{suffix}", suffix] if suffix else [""]
    return [f"v{base}{ending}" for base in bases for ending in endings]


def parse_ref(text: str) -> Ref:
    """Parse `text` as a version, a date, a pull request, a checkout's path, or else a git name."""
    if not text or text.startswith("-") or re.search(r"[\x00-\x1f]", text):
        raise InputError(f"{text!r} is not a TVM ref.", _KINDS)
    if match := re.fullmatch(r"pr/([0-9]+)", text):
        return int(match[1])
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return _day(text)
    if text.startswith(("/", ".", "~")):
        return _checkout(Path(text).expanduser())
    if re.match(r"\d+\.\d", text):
        return _release(text)
    if len(text) < 256 and Path(text, ".git").exists():
        return _checkout(Path(text))
    return text


def _day(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text} is not a date.", "Write it as YEAR-MONTH-DAY.") from None


def _checkout(path: Path) -> Path:
    if not (path / ".git").exists():
        raise InputError(f"{path} is not a git checkout.", "Give the top folder of a clone of TVM.")
    return path.resolve()


def _release(text: str) -> Version | str:
    try:
        version = Version(text)
    except InvalidVersion:
        return text
    # A development build's version ends in its commit: 0.9.dev0+g1a2b3c4d5.
    if match := re.match(r"g([0-9a-f]{7,40})\b", version.local or ""):
        return match[1]
    return Version(version.public) if version.is_devrelease else version
