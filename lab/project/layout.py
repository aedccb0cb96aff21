"""Which files of TVM feed what, and hashes of each kind. Pure."""

import enum
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache


class Role(enum.Enum):
    NATIVE = "native"  # feeds the compiled parts
    PYTHON = "python"  # runs, but is never compiled
    INERT = "inert"  # neither


# Beside python/, the packages that older trees keep next to their C++.
PYTHON_ROOTS = ("python", "topi/python", "nnvm/python", "vta/python")

_INERT_TOPS = frozenset(
    """
    .agents .asf.yaml .clang-format .claude .gitattributes .github .gitignore
    .markdownlint-cli2.yaml .pre-commit-config.yaml .travis.yml .yamllint.yaml
    DISCLAIMER Jenkinsfile KEYS LICENSE Makefile NOTICE apps ci conda conftest.py docker docs
    gallery golang jenkins jvm licenses mypy.ini pytest.ini rust tests tutorials verilog web
    """.split()  # noqa: SIM905
)
_INERT_FOLDERS = tuple(
    f"{package}/{folder}/"
    for package in ("ffi", "nnvm", "topi", "vta")
    for folder in ("apps", "docs", "examples", "recipe", "tests", "tutorials")
)
# Read by the package as it runs. Anything else under a Python root may be compiled: Cython.
_PYTHON_ENDINGS = (".py", ".pyi", ".rly", ".g4", ".interp", ".tokens", ".json")
# Python that the build itself runs.
_BUILD_SCRIPTS = ("python/setup.py", "vta/python/vta/pkg_config.py")


@lru_cache(maxsize=1 << 16)
def role(path: str) -> Role:
    """A path that lab does not know is native: a needless build is better than a stale one."""
    if path.partition("/")[0] in _INERT_TOPS or path.startswith(_INERT_FOLDERS):
        return Role.INERT
    if path.endswith((".md", "/.gitignore", "/.gitattributes")):
        return Role.INERT
    if path == "pyproject.toml" or path.startswith("configs/"):
        return Role.PYTHON
    in_package = path.startswith(tuple(f"{root}/" for root in PYTHON_ROOTS))
    if in_package and path.endswith(_PYTHON_ENDINGS) and path not in _BUILD_SCRIPTS:
        return Role.PYTHON
    return Role.NATIVE


@dataclass(frozen=True)
class Entry:
    """A file or a submodule in a git tree."""

    path: str
    mode: str
    id: str

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


@dataclass(frozen=True)
class Fingerprint:
    """Two commits with one `native` share a build. With one `python` too, they run alike."""

    native: str
    python: str


class Tally:
    """The fingerprint of a tree as a sum of hashes, so that a diff updates it.

    One `git log` then gives the fingerprints of a whole history.
    """

    # Wide enough that nobody can search for a set of files with a given sum.
    _BYTES = 512

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._sums = dict.fromkeys(Role, 0)
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self._sums[role(entry.path)] += self._weight(entry)

    def remove(self, entry: Entry) -> None:
        self._sums[role(entry.path)] -= self._weight(entry)

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._digest(Role.NATIVE), self._digest(Role.PYTHON))

    def _weight(self, entry: Entry) -> int:
        text = f"{entry.mode} {entry.id} {entry.path}".encode(errors="surrogateescape")
        return int.from_bytes(hashlib.shake_256(text).digest(self._BYTES))

    def _digest(self, kind: Role) -> str:
        total = self._sums[kind] % (1 << 8 * self._BYTES)
        return hashlib.sha256(total.to_bytes(self._BYTES)).hexdigest()
