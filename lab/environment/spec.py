"""The one value that says what a run stands on. Every key and comparison is a function of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lab import state
from lab.case.lock import Artifact, Lock
from lab.case.model import Deviation
from lab.project import quirks
from lab.project.releases import Wheel

if TYPE_CHECKING:
    from lab.build.recipe import Recipe
    from lab.project.fingerprint import Fingerprint

_TOOL_NAMES = {"python": "Python", "gxx_impl_linux-64": "g++", "llvmdev": "LLVM", "cmake": "CMake"}


@dataclass(frozen=True)
class Tree:
    commit: str
    fingerprint: "Fingerprint"
    library: "Tree | None" = None  # another tree, whose build this one's Python runs on as a hint
    # What the user called it. Another machine needs that to get a checkout's edits.
    name: str = field(default="", compare=False)
    address: str = field(default="", compare=False)  # of a repository that has it


@dataclass(frozen=True)
class Difference:
    name: str
    one: str
    other: str
    is_tvm: bool  # TVM itself, or what comes with it

    def __str__(self) -> str:
        return f"{self.name} ({self.one} and {self.other})"


@dataclass(frozen=True)
class EnvironmentSpec:
    base: str  # the image's name, with its digest if the lock has one
    lock: Lock
    tvm: Wheel | Tree
    recipe: "Recipe | None" = None  # for a tree
    variables: Mapping[str, str] = field(default_factory=dict)  # that this TVM's quirks set
    system: str = ""  # the `Base.system` that `base` stands for in the runtime; empty in a draft
    # These two tell how it came to be, and are in no key.
    toolchain: str | None = field(default=None, compare=False)  # the table's row, for a tree
    deviations: tuple[Deviation, ...] = field(default=(), compare=False)  # beside the lock's

    @property
    def key(self) -> str:
        lock, tvm = self.lock, self.tvm
        files = sorted(file.sha256 for file in (*lock.toolchain, *lock.packages, *lock.tvm))
        tree = (tvm.commit, self.build_key()) if isinstance(tvm, Tree) else None
        return state.digest(self.system or self.base, files, tree, dict(self.variables))

    def build_key(self) -> str:
        """Trees with one key share their compiled libraries."""
        if not (self.recipe and isinstance(self.tvm, Tree)):
            raise ValueError("a wheel is not built")
        return self.recipe.key((self.tvm.library or self.tvm).fingerprint.native)

    def differences(self, other: "EnvironmentSpec") -> list[Difference]:
        """TVM first, then the tools that people know by name, and then the rest."""
        one, two = self._parts(), other._parts()
        wheels = self.recipe is None and other.recipe is None
        dependencies = {file.name for spec in (self, other) for file in spec.lock.packages}
        found = []
        for name in {**one, **two}:
            shown = [side.get(name, ("none", "")) for side in (one, two)]
            if shown[0] != shown[1]:
                # With one request, only the wheels' own requirements can add a package.
                required = wheels and name in dependencies and (name in one) != (name in two)
                is_tvm = name == "TVM" or quirks.is_lockstep(name) or required
                first, second = (pair[shown[0][0] == shown[1][0]] for pair in shown)
                found.append(Difference(name, first, second, is_tvm))
        return found

    def moves_only_tvm(self, other: "EnvironmentSpec") -> bool:
        return all(difference.is_tvm for difference in self.differences(other))

    def _parts(self) -> dict[str, tuple[str, str]]:
        """Each part's version, and what tells two builds of one version apart."""
        tvm, lock, recipe = self.tvm, self.lock, self.recipe
        parts = {"TVM": tvm.commit[:10] if isinstance(tvm, Tree) else str(tvm.version)}
        conda = {file.name: _told(file) for file in lock.toolchain}
        named = {label: conda.pop(name) for name, label in _TOOL_NAMES.items() if name in conda}
        built = {"profile": recipe.profile, "LLVM's linking": recipe.llvm_link} if recipe else {}
        return {
            **{
                name: (text, "")
                for name, text in (parts | {"base": self.system or self.base} | built).items()
            },
            **named,
            **{file.name: _told(file) for file in (*lock.packages, *lock.tvm)},
            **{f"conda's {name}": told for name, told in conda.items()},
        }


def _told(file: Artifact) -> tuple[str, str]:
    return file.version, f"{file.version}, build {file.sha256[:8]}"
