"""Load the quirks in quirks.toml, and find which of them a tree's files trigger."""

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

Texts = Mapping[str, Sequence[str]]  # maps a path to the content of each version of that file


class Sign(Model):
    """A condition that triggers a quirk: a file exists, and optionally contains a pattern.

    `since` and `until` limit the condition to commits between those dates.
    """

    file: str | tuple[str, ...]
    contains: str | None = None
    since: datetime.date = datetime.date.min
    until: datetime.date = datetime.date.max

    @property
    def globs(self) -> tuple[str, ...]:
        return (self.file,) if isinstance(self.file, str) else self.file

    def matching_paths(self, paths: Iterable[str]) -> list[str]:
        return list(filter(re.compile("|".join(map(fnmatch.translate, self.globs))).match, paths))

    def matches(self, texts: Texts) -> Iterator[re.Match[str]]:
        """Yield each match of `contains` outside comment lines, or one match per file if unset."""
        for path in self.matching_paths(texts):
            for text in texts[path]:
                yield from re.finditer(self.contains or r"\A", re.sub(r"(?m)^[ \t]*#.*", "", text))


class Quirk(Model):
    """Something that a range of TVM trees needs in order to work. See quirks.toml's header."""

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

    def with_groups(self, match: re.Match[str]) -> "Quirk":
        """Return a copy with group references in its values replaced by the groups of `match`."""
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


def triggered_by_tree(texts: Texts, day: datetime.date) -> list[Quirk]:
    """Return the quirks that apply to a tree with these files and this commit date."""
    return [
        quirk.with_groups(match)
        for quirk in rows()
        if quirk.when.since <= day <= quirk.when.until
        if not (quirk.unless and any(quirk.unless.matches(texts)))
        for match in quirk.when.matches(texts)
    ]


def triggered_by_edits(texts: Texts) -> list[Quirk]:
    """Return the quirks that these file versions trigger, whichever trees they belong to.

    Quirks that depend on a date or have an `unless` condition are skipped, because those need a
    whole commit.
    """
    any_date = (datetime.date.min, datetime.date.max)
    return [
        quirk.with_groups(match)
        for quirk in rows()
        if not quirk.unless and (quirk.when.since, quirk.when.until) == any_date
        for match in quirk.when.matches(texts)
    ]


def wheel_variables(packages: Iterable[str]) -> dict[str, str]:
    """Return the environment variables that quirks set for a TVM wheel with these packages."""
    names = set(packages)
    found = (row["variables"] for row in table()["quirk"] if row.get("wheels_with") in names)
    return {name: value for variables in found for name, value in variables.items()}


def is_lockstep(package: str) -> bool:
    """Return whether the package is released in step with TVM, so its version follows TVM's."""
    return package in table()["lockstep"]


def undeclared_bounds() -> list[tuple[str, str]]:
    """Return pairs of requirements: a package in the first range needs the second as a ceiling."""
    return [(row["package"], row["ceiling"]) for row in table()["undeclared"]]


def reason_for(ceiling: str) -> str:
    """Return the sentence that explains this ceiling to the user."""
    reasons = [quirk.reason for quirk in rows() if quirk.ceiling == ceiling]
    reasons += [row["reason"] for row in table()["undeclared"] if row["ceiling"] == ceiling]
    return next(iter(reasons), "This TVM works with no other version.")
