"""Everything but the tree that decides a build, and the keys made from it. Pure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lab import state
from lab.case.lock import Lock
from lab.case.model import Pins
from lab.project.layout import OPTIONAL_SUBMODULES

Profile = Literal["release", "quick", "debug"]
# Raise it when a change to images/build or images/toolchain.sh would give other libraries. Every
# user's builds, and every archive, are then made again.
EPOCH = 2
CUDA_HEADERS = ("cuda-cudart-dev", "cuda-nvrtc-dev")
# What TVM's guide advises and its wheels do. Any other way, TVM's LLVM can clash with torch's.
DEFAULT_LLVM_LINK = "static-hidden"
# The packages of a toolchain that leave a mark on every build. They count by version, so that an
# archive outlives conda-forge's rebuilds of them.
_BUILD_INPUTS = re.compile(
    r"llvmdev|libllvm\d+|(gxx_impl|binutils_impl|sysroot)_linux-64"
    r"|libzlib|zstd|libxml2|ncurses|cuda-nvcc|cuda-cudart"
)
# No build looks at these, so pinning one must not keep two cases from sharing it.
_TORCH = re.compile(r"pytorch(-[cg]pu)?|torch\w+")


def scripts() -> Path:
    return state.bundled("images") / "build"


@dataclass(frozen=True)
class Recipe:
    toolchain: str  # a digest of its build inputs
    llvm_link: str
    cuda: bool
    cython: bool
    options: Mapping[str, str]
    profile: Profile
    epoch: int = EPOCH

    @classmethod
    def of(cls, lock: Lock, pins: Pins, profile: Profile, cython: bool) -> "Recipe":
        names = {file.name for file in lock.toolchain}
        return cls(
            toolchain=state.digest(_seen_by_compiler(lock, pins, cython)),
            llvm_link=pins.llvm_link or DEFAULT_LLVM_LINK,
            cuda=names.issuperset(CUDA_HEADERS),
            cython=cython,
            options=dict(pins.cmake_options),
            profile=profile,
        )

    @property
    def digest(self) -> str:
        return state.digest(vars(self))

    def key(self, fingerprint: str) -> str:
        """Names the build of the trees that have this native fingerprint."""
        return state.digest(fingerprint, self.digest)

    def needs_submodule(self, path: str) -> bool:
        option = OPTIONAL_SUBMODULES.get(path)
        if option is None:
            return True
        return self.options.get(option, "OFF").upper() not in ("OFF", "0", "NO", "FALSE", "")


def _seen_by_compiler(lock: Lock, pins: Pins, cython: bool) -> dict[str, str]:
    pinned = {re.split(r"[^\w.+-]", spec)[0].lower() for spec in pins.conda}
    seen = {}
    for file in lock.toolchain:
        if file.name in pinned and not _TORCH.fullmatch(file.name):
            seen[file.name] = file.sha256
        elif file.name == "cmake" or (cython and file.name == "python"):
            seen[file.name] = ".".join(file.version.split(".")[:2])  # whatever its patch release
        elif _BUILD_INPUTS.fullmatch(file.name) or (cython and file.name == "cython"):
            seen[file.name] = file.version
    return seen
