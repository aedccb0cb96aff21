"""Choosing a toolchain from toolchains.toml, by what a commit declares and by its date."""

import datetime
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.version import Version

from lab.project.needs import Needs, read_needs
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
    minimums: tuple[tuple[str, str], ...]  # the least Python, compiler, LLVM and CMake, by pin
    tools: tuple[str, ...]  # more conda-forge packages that the build runs
    packages: tuple[str, ...]  # the Python packages that TVM imports


@dataclass(frozen=True)
class Row:
    name: str
    reason: str
    since: datetime.date
    serves: list[datetime.date]
    standard: int
    python: str
    compiler: str
    llvm: str
    cmake: str
    cuda: str
    least: dict[str, str]

    def meets(self, needs: Needs) -> bool:
        return (
            Version(self.python) >= needs.python
            and Version(self.llvm) >= needs.llvm
            and Version(self.cmake) >= needs.cmake
        )


@cache
def table() -> list[Row]:
    text = (Path(__file__).with_name("toolchains.toml")).read_text()
    return [Row(**row) for row in tomllib.loads(text)["toolchain"]]


def toolchain_for(repository: Repository, commit: str) -> Toolchain:
    needs = read_needs(repository, commit)
    row = own_row(repository.commit(commit).date.date(), needs)
    return _toolchain(row, [row], [needs])


def toolchain_serving(repository: Repository, commits: Iterable[str]) -> Toolchain | None:
    """One toolchain for all of `commits`, the newest of their own if that can be had."""
    trees = [(repository.commit(c).date.date(), read_needs(repository, c)) for c in commits]
    own = [own_row(*tree) for tree in trees]
    for row in [*sorted(own, key=lambda row: row.since, reverse=True), *reversed(table())]:
        if all(row == its or _serves(row, *tree) for its, tree in zip(own, trees, strict=True)):
            return _toolchain(row, own, [needs for _, needs in trees])
    return None


def own_row(day: datetime.date, needs: Needs) -> Row:
    """The tree overrules the date, which misleads on a release branch or after a rebase."""
    rows = [row for row in table() if row.standard == needs.standard] or table()
    dated = next((row for row in reversed(rows) if row.since <= day), rows[0])
    later = table()[table().index(dated) :]
    return next((row for row in later if row.meets(needs)), later[-1])


def _serves(row: Row, day: datetime.date, needs: Needs) -> bool:
    first, last = row.serves
    return first <= day <= last and row.meets(needs)


def _toolchain(row: Row, own: Sequence[Row], trees: Sequence[Needs]) -> Toolchain:
    """The row's versions, with all that any of the trees needs. `own` are the trees' rows."""
    least = {
        "python": _newest(*(r.least["python"] for r in own), *(tree.python for tree in trees)),
        "compiler": _newest(*(r.least["compiler"] for r in own)),
        "llvm": _newest(*(tree.llvm for tree in trees)),
        "cmake": _newest(*(tree.cmake for tree in trees)),
    }
    return Toolchain(
        name=row.name,
        python=_newest(row.python, least["python"]),
        compiler=row.compiler,
        llvm=_newest(row.llvm, least["llvm"]),
        cmake=_newest(row.cmake, least["cmake"]),
        cuda=row.cuda,
        since=row.since,
        minimums=tuple(least.items()),
        tools=_one_of_each(tool for needs in trees for tool in needs.tools),
        packages=_one_of_each(package for needs in trees for package in needs.packages),
    )


def _newest(*versions: str | Version) -> str:
    return max(map(str, versions), key=Version)


def _one_of_each(specs: Iterable[str]) -> tuple[str, ...]:
    """Sorted by name. Of two for one package, the one with a version, or the higher, stays."""
    return tuple({spec.partition("=")[0]: spec for spec in sorted(specs)}.values())
