"""The table in quirks.toml, and which of its rows some files turn on. Pure."""

import datetime
import fnmatch
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from lab.case.fields import Model
from lab.case.model import Deviation

Texts = Mapping[str, Sequence[str]]  # by path, each version of a file


class Sign(Model):
    file: str | tuple[str, ...]
    contains: str | None = None
    since: datetime.date = datetime.date.min
    until: datetime.date = datetime.date.max

    @property
    def globs(self) -> tuple[str, ...]:
        return (self.file,) if isinstance(self.file, str) else self.file

    def among(self, paths: Iterable[str]) -> list[str]:
        return list(filter(re.compile("|".join(map(fnmatch.translate, self.globs))).match, paths))

    def matches(self, texts: Texts) -> Iterator[re.Match[str]]:
        for path in self.among(texts):
            for text in texts[path]:
                yield from re.finditer(self.contains or r"\A", re.sub(r"(?m)^[ \t]*#.*", "", text))


class Quirk(Model):
    """The head of quirks.toml explains each field."""

    name: str
    reason: str
    when: Sign
    unless: Sign | None = None
    standard: str | None = None
    least: dict[str, str] = {}
    package: str | None = None
    ceiling: str | None = None
    tools: tuple[str, ...] = ()
    library: str | None = None
    cmake: dict[str, str] = {}
    variables: dict[str, str] = {}
    home_file: str | None = None
    deviation: Deviation | None = None
    wheels_with: str | None = None

    def filled(self, match: re.Match[str]) -> "Quirk":
        """With the groups of `match` in its effects."""
        names = ("standard", "package", "ceiling", "library", "home_file")
        texts = {name: match.expand(text) for name in names if (text := getattr(self, name))}
        least = {pin: match.expand(version) for pin, version in self.least.items()}
        return self.replace(**texts, least=least)


@cache
def table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


@cache
def rows() -> list[Quirk]:
    return [Quirk(**row) for row in table()["quirk"]]


def of_tree(texts: Texts, day: datetime.date) -> list[Quirk]:
    return [
        quirk.filled(match)
        for quirk in rows()
        if quirk.when.since <= day <= quirk.when.until
        if not (quirk.unless and any(quirk.unless.matches(texts)))
        for match in quirk.when.matches(texts)
    ]


def of_edits(texts: Texts) -> list[Quirk]:
    """Those that some versions of files turn on alone, with no word of their trees or days."""
    timeless = (datetime.date.min, datetime.date.max)
    return [
        quirk.filled(match)
        for quirk in rows()
        if not quirk.unless and (quirk.when.since, quirk.when.until) == timeless
        for match in quirk.when.matches(texts)
    ]


def wheel_variables(packages: Iterable[str]) -> dict[str, str]:
    names = set(packages)
    found = (row["variables"] for row in table()["quirk"] if row.get("wheels_with") in names)
    return {name: value for variables in found for name, value in variables.items()}


def is_lockstep(package: str) -> bool:
    return package in table()["lockstep"]


def reason_for(ceiling: str) -> str:
    own = (quirk.reason for quirk in rows() if quirk.ceiling == ceiling)
    return next(own, "This TVM works with no other.")
