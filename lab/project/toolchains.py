"""Choosing a toolchain from toolchains.toml, by what a commit declares and by its date."""

import datetime
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from packaging.version import Version

from lab.project.needs import Needs, read_needs, read_needs_between
from lab.project.repository import Repository


@dataclass(frozen=True)
class Toolchain:
    name: str
    python: str
    compiler: str
    llvm: str
    cmake: str
    cuda: str
    since: datetime.date
    minimums: tuple[tuple[str, str], ...] = ()  # the least Python, compiler, LLVM and CMake
    tools: tuple[str, ...] = ()  # more conda-forge packages that the build runs
    packages: tuple[str, ...] = ()  # the Python packages that TVM imports
    ceilings: tuple[str, ...] = ()  # bounds on packages, where they are installed


@dataclass(frozen=True, kw_only=True)
class Row(Toolchain):
    reason: str
    serves: list[datetime.date]
    standard: int
    least: dict[str, str]

    def meets(self, needs: Needs) -> bool:
        return all(
            Version(getattr(self, pin)) >= needs.least(pin) for pin in ("python", "llvm", "cmake")
        )


@cache
def table() -> list[Row]:
    text = (Path(__file__).with_name("toolchains.toml")).read_text()
    return [Row(**row) for row in tomllib.loads(text)["toolchain"]]


def toolchain_for(repository: Repository, commit: str) -> Toolchain:
    needs = read_needs(repository, commit)
    row = own_row(repository.commit(commit).date.date(), needs)
    return _toolchain(row, [row], needs)


def toolchain_serving(repository: Repository, ends: Sequence[str]) -> Toolchain | None:
    """One toolchain for these commits and all between: the newest of their own, if that serves."""
    base = repository.mirror.git.ask("merge-base", "--octopus", *ends)
    commits = dict.fromkeys(filter(None, (*ends, base)))
    trees = [(repository.commit(c).date.date(), read_needs(repository, c)) for c in commits]
    own = [own_row(*tree) for tree in trees]
    for row in [*sorted(own, key=lambda row: row.since, reverse=True), *reversed(table())]:
        if all(
            row == its or _serves(row, its, *tree) for its, tree in zip(own, trees, strict=True)
        ):
            between = [read_needs_between(repository, base, ends)] if base else []
            return _toolchain(row, own, Needs.of_all([*between, *(needs for _, needs in trees)]))
    return None


def own_row(day: datetime.date, needs: Needs) -> Row:
    """The tree overrules the date, which misleads on a release branch or after a rebase."""
    rows = [row for row in table() if row.standard == needs.standard] or table()
    dated = next((row for row in reversed(rows) if row.since <= day), rows[0])
    later = table()[table().index(dated) :]
    return next((row for row in later if row.meets(needs)), later[-1])


def _serves(row: Row, own: Row, day: datetime.date, needs: Needs) -> bool:
    """A tree whose date is outside the period of its own row counts as of that period."""
    ends = [
        later.since - datetime.timedelta(days=1) for later in table() if later.since > own.since
    ]
    first, last = row.serves
    return first <= min([max(day, own.since), *ends]) <= last and row.meets(needs)


def _toolchain(row: Row, own: Sequence[Row], needs: Needs) -> Toolchain:
    """The row's versions, with all that the trees need. `own` are the trees' rows."""
    least = {
        pin: _newest(needs.least(pin), *(its.least.get(pin, "0") for its in own))
        for pin in ("python", "compiler", "llvm", "cmake")
    }
    raised: dict[str, Any] = {pin: _newest(getattr(row, pin), x) for pin, x in least.items()}
    row = replace(row, tools=needs.tools, packages=needs.packages, ceilings=needs.ceilings)
    return replace(row, minimums=tuple(least.items()), **raised)


def _newest(*versions: str | Version) -> str:
    return max(map(str, versions), key=Version)
