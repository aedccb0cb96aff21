"""Choosing a toolchain from toolchains.toml, by what a commit declares and by its date."""

import datetime
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from packaging.version import Version

from lab.project.needs import Needs, read_needs, read_needs_between
from lab.project.repository import Repository

_TOOLS = ("python", "compiler", "llvm", "cmake")
_DAYS_OF_DOUBT = 180  # A release branch, or a fork, may lag this far behind its date.


@dataclass(frozen=True)
class Toolchain:
    """The versions of the tools that build and run a tree, and what else it needs installed."""

    name: str
    python: str
    compiler: str
    llvm: str
    cmake: str
    cuda: str
    since: datetime.date
    minimums: tuple[tuple[str, str], ...] = ()  # the oldest Python, compiler, LLVM and CMake
    tools: tuple[str, ...] = ()  # more conda-forge packages that the build runs
    packages: tuple[str, ...] = ()  # the Python packages that TVM imports
    ceilings: tuple[str, ...] = ()  # bounds on packages, where they are installed
    too_new: tuple[tuple[str, str], ...] = ()  # for a tool, the first version that will not do

    @property
    def versions(self) -> dict[str, str]:
        """By the name of each tool's pin."""
        return {
            "python": self.python,
            "compiler": self.compiler,
            "llvm": self.llvm,
            "cmake": self.cmake,
            "cuda": self.cuda,
        }


@dataclass(frozen=True, kw_only=True)
class Row(Toolchain):
    """One period. The head of toolchains.toml explains each field."""

    reason: str
    serves: list[datetime.date]
    standard: int
    least: dict[str, str] = field(default_factory=dict)

    def meets(self, needs: Needs) -> bool:
        return all(Version(self.versions[pin]) >= needs.least(pin) for pin in _TOOLS)


@dataclass(frozen=True)
class Ceiling:
    """The head of ceilings.toml explains each field."""

    pin: str
    below: str
    until: datetime.date
    commit: str | None = None


@dataclass(frozen=True)
class _Tree:
    """What one commit asks of a toolchain."""

    needs: Needs
    row: Row  # of its own period
    day: datetime.date  # its date, or the nearest day of that period
    too_new: Mapping[str, Version]

    def accepts(self, row: Row) -> bool:
        """CUDA is left out, since any row can take an older toolkit."""
        first, last = row.serves
        is_old_enough = all(
            Version(row.versions[pin]) < self.too_new[pin] for pin in _TOOLS if pin in self.too_new
        )
        is_served = first <= self.day <= last and row.meets(self.needs) and is_old_enough
        return row == self.row or is_served


@cache
def table() -> list[Row]:
    text = Path(__file__).with_name("toolchains.toml").read_text()
    return [Row(**row) for row in tomllib.loads(text)["toolchain"]]


@cache
def ceilings() -> list[Ceiling]:
    text = Path(__file__).with_name("ceilings.toml").read_text()
    return [Ceiling(**row) for row in tomllib.loads(text)["ceiling"]]


def toolchain_for(repository: Repository, commit: str) -> Toolchain:
    tree = _read_tree(repository, commit)
    return _toolchain(tree.row, [tree], tree.needs)


def toolchain_serving(repository: Repository, ends: Sequence[str]) -> Toolchain | None:
    """One toolchain for these commits and all between: the newest of their own, if that serves.

    None if there is none, and then each commit has to get its own.
    """
    base = repository.mirror.git.ask("merge-base", "--octopus", *ends)
    trees = [_read_tree(repository, x) for x in dict.fromkeys(filter(None, (*ends, base)))]
    own = sorted((tree.row for tree in trees), key=lambda row: row.since, reverse=True)
    for row in [*own, *reversed(table())]:
        if all(tree.accepts(row) for tree in trees):
            between = [read_needs_between(repository, base, ends)] if base else []
            return _toolchain(row, trees, Needs.of_all([*between, *(x.needs for x in trees)]))
    return None


def own_row(day: datetime.date, needs: Needs) -> Row:
    """The tree overrules the date, which misleads on a release branch or after a rebase."""
    rows = [row for row in table() if row.standard == needs.standard] or table()
    dated = next((row for row in reversed(rows) if row.since <= day), rows[0])
    later = table()[table().index(dated) :]
    return next((row for row in later if row.meets(needs)), later[-1])


def _read_tree(repository: Repository, commit: str) -> _Tree:
    needs, date = read_needs(repository, commit), repository.commit(commit).date.date()
    row = own_row(date, needs)
    # A tree whose date is outside the period of its own row counts as of that period.
    ends = [
        later.since - datetime.timedelta(days=1) for later in table() if later.since > row.since
    ]
    day = min([max(date, row.since), *ends])
    too_new: dict[str, Version] = {}
    for ceiling in ceilings():
        # The history is asked only about a tree that is near enough for its date to mislead.
        is_near = ceiling.commit and abs((day - ceiling.until).days) < _DAYS_OF_DOUBT
        lifting = repository.mirror.git.commit_named(ceiling.commit or "") if is_near else None
        if not repository.is_ancestor(lifting, commit) if lifting else day <= ceiling.until:
            below = Version(ceiling.below)
            too_new[ceiling.pin] = min(below, too_new.get(ceiling.pin, below))
    return _Tree(needs, row, day, too_new)


def _toolchain(row: Row, trees: Sequence[_Tree], needs: Needs) -> Toolchain:
    """The row's versions, with all that the trees need."""
    least = {
        pin: _newest(needs.least(pin), *(tree.row.least.get(pin, "0") for tree in trees))
        for pin in _TOOLS
    }
    too_new = {
        pin: min(tree.too_new[pin] for tree in trees if pin in tree.too_new)
        for pin in sorted({pin for tree in trees for pin in tree.too_new})
    }
    toolkits = (
        x.cuda for x in table() if "cuda" not in too_new or Version(x.cuda) < too_new["cuda"]
    )
    return replace(
        row,
        python=_newest(row.python, least["python"]),
        compiler=_newest(row.compiler, least["compiler"]),
        llvm=_newest(row.llvm, least["llvm"]),
        cmake=_newest(row.cmake, least["cmake"]),
        cuda=min(row.cuda, _newest(*toolkits), key=Version),
        minimums=tuple(least.items()),
        too_new=tuple((pin, str(version)) for pin, version in too_new.items()),
        tools=needs.tools,
        packages=needs.packages,
        ceilings=needs.ceilings,
    )


def _newest(*versions: str | Version) -> str:
    return max(map(str, versions), key=Version)
