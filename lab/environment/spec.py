"""Define the spec, the full description of an environment.

Every cache key, and every comparison of two environments, is computed from a spec.
"""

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
    from lab.environment.overlay import Overlay
    from lab.project.fingerprint import Fingerprint
    from lab.project.patch import Patch

_TOOL_NAMES = {"python": "Python", "gxx_impl_linux-64": "g++", "llvmdev": "LLVM", "cmake": "CMake"}


@dataclass(frozen=True)
class Tree:
    """The TVM source tree that an environment is built from: a commit and its fingerprint."""

    commit: str
    fingerprint: "Fingerprint"
    # Another tree, whose compiled libraries this tree's Python runs on. Such a run is only a hint.
    library: "Tree | None" = None
    # The ref as the user gave it. Another machine needs it to get a checkout's uncommitted edits.
    name: str = field(default="", compare=False)
    address: str = field(default="", compare=False)  # a repository that has the commit
    # If lab made the commit by applying a patch: the commit under it, and that patch.
    patched: "tuple[str, Patch] | None" = field(default=None, compare=False)


@dataclass(frozen=True)
class Difference:
    """One component whose version differs between two environments."""

    name: str
    one: str
    other: str
    is_tvm: bool  # whether it is TVM itself, or a package that changes along with TVM

    def __str__(self) -> str:
        return f"{self.name} ({self.one} and {self.other})"


@dataclass(frozen=True)
class EnvironmentSpec:
    """The full description of an environment: the base image, the locked packages and TVM."""

    base: str  # the image's name, with its digest if the lock has one
    lock: Lock
    tvm: Wheel | Tree
    recipe: "Recipe | None" = None  # how to build TVM; None for a wheel
    # The environment variables that this TVM's quirks set.
    variables: Mapping[str, str] = field(default_factory=dict)
    # The `Base.system` that the runtime resolved `base` to. It is empty in a draft spec.
    system: str = ""
    overlay: "Overlay | None" = None  # Python files that replace those of the wheel or the tree
    # The last two fields only record how the spec was chosen, and are not part of any key. For a
    # source build, `toolchain` names the row of toolchains.toml.
    toolchain: str | None = field(default=None, compare=False)
    # The deviations other than those that the lock records.
    deviations: tuple[Deviation, ...] = field(default=(), compare=False)

    @property
    def key(self) -> str:
        """Return a hash that is equal for two specs that install the same environment."""
        lock, tvm = self.lock, self.tvm
        files = sorted(file.sha256 for file in (*lock.toolchain, *lock.packages, *lock.tvm))
        tree = (tvm.commit, self.build_key()) if isinstance(tvm, Tree) else None
        overlay = [self.overlay.digest] if self.overlay else []
        return state.digest(self.system or self.base, files, tree, dict(self.variables), *overlay)

    def build_key(self) -> str:
        """Return the cache key of TVM's build. Specs with the same key share compiled libraries."""
        if not (self.recipe and isinstance(self.tvm, Tree)):
            raise ValueError("a wheel is not built")
        return self.recipe.key((self.tvm.library or self.tvm).fingerprint.native)

    def differences(self, other: "EnvironmentSpec") -> list[Difference]:
        """List the components that differ from `other`: TVM first, then the well-known tools."""
        one, two = self._components(), other._components()
        wheels = self.recipe is None and other.recipe is None
        dependencies = {file.name for spec in (self, other) for file in spec.lock.packages}
        found = []
        for name in {**one, **two}:
            shown = [side.get(name, ("none", "")) for side in (one, two)]
            if shown[0] != shown[1]:
                # Given the same pins, a package that is on only one side must be a dependency of
                # that side's TVM wheel.
                required = wheels and name in dependencies and (name in one) != (name in two)
                is_tvm = name == "TVM" or quirks.is_lockstep(name) or required
                first, second = (pair[shown[0][0] == shown[1][0]] for pair in shown)
                found.append(Difference(name, first, second, is_tvm))
        return found

    def differs_only_in_tvm(self, other: "EnvironmentSpec") -> bool:
        """Return whether the two specs differ only in TVM and the packages that change with it."""
        return all(difference.is_tvm for difference in self.differences(other))

    def _components(self) -> dict[str, tuple[str, str]]:
        """Map each component's name to its version, and to a label that identifies its build."""
        tvm, lock, recipe = self.tvm, self.lock, self.recipe
        parts = {"TVM": tvm.commit[:10] if isinstance(tvm, Tree) else str(tvm.version)}
        conda = {file.name: _version_labels(file) for file in lock.toolchain}
        named = {label: conda.pop(name) for name, label in _TOOL_NAMES.items() if name in conda}
        built = {"profile": recipe.profile, "LLVM's linking": recipe.llvm_link} if recipe else {}
        return {
            **{
                name: (text, "")
                for name, text in (parts | {"base": self.system or self.base} | built).items()
            },
            **named,
            **{file.name: _version_labels(file) for file in (*lock.packages, *lock.tvm)},
            **{f"conda's {name}": labels for name, labels in conda.items()},
        }


def _version_labels(file: Artifact) -> tuple[str, str]:
    return file.version, f"{file.version}, build {file.sha256[:8]}"
