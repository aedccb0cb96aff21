"""Choose a toolchain from toolchains.toml, by a commit's date and what its files declare."""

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
# The code of a release branch or a fork may be this many days older than its commit date.
_MAX_LAG_DAYS = 180


@dataclass(frozen=True)
class Toolchain:
    """The versions of the tools that build and run a TVM tree, and the other packages it needs."""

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
    ceilings: tuple[str, ...] = ()  # version bounds on packages, which apply only if installed
    too_new: tuple[tuple[str, str], ...] = ()  # for each tool, the first version that is too new

    @property
    def versions(self) -> dict[str, str]:
        """Return each tool's version, keyed by the name of its pin."""
        return {
            "python": self.python,
            "compiler": self.compiler,
            "llvm": self.llvm,
            "cmake": self.cmake,
            "cuda": self.cuda,
        }


@dataclass(frozen=True, kw_only=True)
class Row(Toolchain):
    """The toolchain of one period of TVM's history. toolchains.toml explains each field."""

    reason: str
    serves: list[datetime.date]
    standard: int
    least: dict[str, str] = field(default_factory=dict)

    def meets(self, needs: Needs) -> bool:
        """Return whether every tool in this row is at least the version that `needs` requires."""
        return all(Version(self.versions[pin]) >= needs.least(pin) for pin in _TOOLS)


@dataclass(frozen=True)
class Ceiling:
    """An upper bound on a tool's version for older TVM trees. ceilings.toml explains each field."""

    pin: str
    below: str
    until: datetime.date
    commit: str | None = None


@dataclass(frozen=True)
class _Tree:
    """The requirements that one commit places on a toolchain."""

    needs: Needs
    row: Row  # the toolchain of the commit's own period
    day: datetime.date  # the commit's date, clamped to that period
    too_new: Mapping[str, Version]

    def accepts(self, row: Row) -> bool:
        """Return whether the toolchain `row` can build this commit.

        CUDA is ignored, since any row can use an older toolkit.
        """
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
    """Return the toolchain that builds and runs this commit by default."""
    tree = _read_tree(repository, commit)
    return _toolchain(tree.row, [tree], tree.needs)


def shared_toolchain(repository: Repository, ends: Sequence[str]) -> Toolchain | None:
    """Return one toolchain that builds the commits `ends` and every commit between them.

    The newest of the commits' own toolchains is preferred. Return None if no toolchain suits them
    all, in which case each commit must use its own.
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
    """Return the row of toolchains.toml for a commit with this date and these needs.

    What the tree declares overrides the date, which misleads on a release branch or after a rebase.
    """
    rows = [row for row in table() if row.standard == needs.standard] or table()
    dated = next((row for row in reversed(rows) if row.since <= day), rows[0])
    later = table()[table().index(dated) :]
    return next((row for row in later if row.meets(needs)), later[-1])


def _read_tree(repository: Repository, commit: str) -> _Tree:
    needs, date = read_needs(repository, commit), repository.commit(commit).date.date()
    row = own_row(date, needs)
    # If the commit's date is outside its own row's period, use the nearest day in that period.
    ends = [
        later.since - datetime.timedelta(days=1) for later in table() if later.since > row.since
    ]
    day = min([max(date, row.since), *ends])
    too_new: dict[str, Version] = {}
    for ceiling in ceilings():
        # Check ancestry only for a commit so near the ceiling's end that its date may mislead.
        is_near = ceiling.commit and abs((day - ceiling.until).days) < _MAX_LAG_DAYS
        lifting = repository.mirror.git.commit_named(ceiling.commit or "") if is_near else None
        if not repository.is_ancestor(lifting, commit) if lifting else day <= ceiling.until:
            below = Version(ceiling.below)
            too_new[ceiling.pin] = min(below, too_new.get(ceiling.pin, below))
    return _Tree(needs, row, day, too_new)


def _toolchain(row: Row, trees: Sequence[_Tree], needs: Needs) -> Toolchain:
    """Return the row's toolchain, adjusted to the versions and packages that the trees need."""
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
