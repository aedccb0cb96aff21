"""Work out what one TVM tree, or every tree in a range, needs in order to build and run."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from packaging.requirements import InvalidRequirement
from packaging.version import Version

from lab.case.model import Deviation, package_name
from lab.history.commits import TreeEntry, read_blobs, read_commit, read_log, read_tree
from lab.history.git import Git
from lab.history.repository import GitRepository
from lab.project import quirks
from lab.project.layout import PYTHON_ROOTS
from lab.project.quirks import Quirk, Texts
from lab.project.releases import FFI

_PROJECT_FILE = "pyproject.toml"
_PYTHON_FILES = [f"{root}/*.py" for root in PYTHON_ROOTS]


@dataclass(frozen=True)
class Needs:
    """The tools, packages and settings that a TVM tree needs, given its quirks and imports."""

    quirks: tuple[Quirk, ...]  # in the order of quirks.toml
    imported: frozenset[str]  # the packages that the tree imports or lists as dependencies

    @classmethod
    def of_all(cls, trees: Sequence["Needs"]) -> "Needs":
        """Combine the needs of several trees."""
        order = [row.name for row in quirks.rows()]
        found = sorted((q for x in trees for q in x.quirks), key=lambda q: order.index(q.name))
        return cls(tuple(found), frozenset().union(*(tree.imported for tree in trees)))

    @property
    def standard(self) -> int | None:
        """Return the oldest C++ standard that the tree's CMake names, or None if it names none."""
        return min((int(quirk.standard) for quirk in self.quirks if quirk.standard), default=None)

    def least(self, pin: str) -> Version:
        """Return the oldest version of the tool `pin` that the tree accepts."""
        return max((Version(q.least.get(pin, "0")) for q in self.quirks), default=Version("0"))

    @property
    def libraries(self) -> tuple[str, ...]:
        return tuple(sorted({quirk.library for quirk in self.quirks if quirk.library}))

    @property
    def home_files(self) -> tuple[str, ...]:
        return tuple(sorted({quirk.home_file for quirk in self.quirks if quirk.home_file}))

    @property
    def cmake_options(self) -> dict[str, str]:
        return {name: value for quirk in self.quirks for name, value in quirk.cmake.items()}

    @property
    def variables(self) -> dict[str, str]:
        return {name: value for quirk in self.quirks for name, value in quirk.variables.items()}

    @property
    def packages(self) -> tuple[str, ...]:
        extra = (quirk.package for quirk in self.quirks if quirk.package)
        return tuple(sorted({"numpy", *self.imported, *extra}))

    @property
    def ceilings(self) -> tuple[str, ...]:
        """Return the version bounds on Python packages.

        For a package that is released in lockstep with TVM, the bound is an exact version, so only
        the last matching quirk's bound is kept.
        """
        found = [q.ceiling for q in self.quirks if q.ceiling]
        own = {package_name(c) if quirks.is_lockstep(package_name(c)) else c: c for c in found}
        return tuple(sorted(own.values()))

    @property
    def tools(self) -> tuple[str, ...]:
        """Return the conda-forge specs that the tree needs. Later quirks override earlier ones."""
        named = {re.split(r"[<=>]", tool)[0]: tool for q in self.quirks for tool in q.tools}
        return tuple(sorted({*named.values(), *self.libraries}))

    @property
    def builds_cython(self) -> bool:
        return any(tool.startswith("cython") for tool in self.tools)

    @property
    def deviations(self) -> tuple[Deviation, ...]:
        return tuple(dict.fromkeys(q.deviation for q in self.quirks if q.deviation))


def read_needs(repository: GitRepository, commit: str) -> Needs:
    return _of_tree(repository.mirror.git, commit)


@lru_cache(maxsize=256)
def _of_tree(git: Git, commit: str) -> Needs:
    texts = _texts(git, read_tree(git, commit))
    lines = git.ask("grep", "-hoE", "--no-color", _import_pattern(), commit, "--", *_PYTHON_FILES)
    found = quirks.triggered_by_tree(texts, read_commit(git, commit).date.date())
    return Needs(tuple(found), _packages(lines or "", texts))


def read_needs_between(repository: GitRepository, base: str, ends: Sequence[str]) -> Needs:
    """Return the needs that any commit after `base`, up to `ends`, introduced.

    No whole tree is read: only the few commits that change a relevant import, or a file that a
    quirk looks at.
    """
    git, revisions = repository.mirror.git, [*ends, f"^{base}", "--full-history"]
    globs = [glob for quirk in quirks.rows() for glob in quirk.when.globs]
    log = read_log(git, revisions, [*globs, _PROJECT_FILE])
    texts = _texts(git, {after for _, diff in log for _, after in diff if after.exists})
    options = ("-U0", "--format=", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")
    patches = git("log", *options, f"-G{_import_pattern()}", *revisions, "--", *_PYTHON_FILES)
    added = "\n".join(re.findall(r"(?m)^\+(.*)", patches))
    return Needs(tuple(quirks.triggered_by_edits(texts)), _packages(added, texts))


def _texts(git: Git, entries: Iterable[TreeEntry]) -> Texts:
    """Map each path to the contents of its versions, using "" for files that no quirk searches."""
    entries = list(entries)
    paths = {entry.path for entry in entries}
    signs = [sign for q in quirks.rows() for sign in (q.when, q.unless) if sign and sign.contains]
    searched = {_PROJECT_FILE, *(path for sign in signs for path in sign.matching_paths(paths))}
    blobs = read_blobs(git, {entry.id for entry in entries if entry.path in searched})
    texts: dict[str, list[str]] = {}
    for entry in entries:
        texts.setdefault(entry.path, []).append(blobs.get(entry.id, ""))
    return texts


def _import_pattern() -> str:
    """Return a regex for imports of TVM's known dependencies, valid for both git and Python."""
    return f"^ *(import|from) ({'|'.join(quirks.table()['imports'])})([ .]|$)"


def _packages(lines: str, texts: Texts) -> frozenset[str]:
    """Return the packages that `lines` import or that the tree's pyproject.toml lists.

    Versions are left out, because the date selects them and one lock must serve many commits.
    """
    modules = {found[2] for found in re.finditer(_import_pattern(), lines, re.MULTILINE)}
    names = {quirks.table()["imports"][module] for module in modules}
    for text in texts.get(_PROJECT_FILE, ()):
        with suppress(tomllib.TOMLDecodeError, LookupError, TypeError, InvalidRequirement):
            names |= set(map(package_name, tomllib.loads(text)["project"]["dependencies"]))
    # The FFI is built from the tree, and needs typing-extensions.
    return frozenset("typing-extensions" if name == FFI else name for name in names)
