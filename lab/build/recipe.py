"""Describe every input of a build except the source tree, and derive cache keys. No I/O."""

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
# Increase this when a change to images/build or images/toolchain.sh would produce different
# libraries. That invalidates every user's cached builds and every archive.
EPOCH = 2
CUDA_HEADERS = ("cuda-cudart-dev", "cuda-nvrtc-dev")
# TVM's install guide advises this, and its wheels use it. Linked any other way, TVM's LLVM can
# clash with torch's.
DEFAULT_LLVM_LINK = "static-hidden"
# The toolchain packages that affect every build. The key includes their versions and not their
# hashes, so that an archive stays valid when conda-forge rebuilds them.
_BUILD_INPUTS = re.compile(
    r"llvmdev|libllvm\d+|(gxx_impl|binutils_impl|sysroot)_linux-64"
    r"|libzlib|zstd|libxml2|ncurses|cuda-nvcc|cuda-cudart"
)
# No build uses torch, so pinning it must not stop two cases from sharing a build.
_TORCH = re.compile(r"pytorch(-[cg]pu)?|torch\w+")


def scripts() -> Path:
    """Return the folder of the build scripts that run inside an environment."""
    return state.bundled("images") / "build"


@dataclass(frozen=True)
class Recipe:
    """How to build TVM: the toolchain, the options and the profile, but not the source tree."""

    toolchain: str  # a digest of the toolchain packages that affect a build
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
            toolchain=state.digest(_build_inputs(lock, pins, cython)),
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
        """Return the cache key of this recipe's build of the trees with this native fingerprint."""
        return state.digest(fingerprint, self.digest)

    def needs_submodule(self, path: str) -> bool:
        """Return False for an optional submodule whose CMake option is off, and True otherwise."""
        option = OPTIONAL_SUBMODULES.get(path)
        if option is None:
            return True
        return self.options.get(option, "OFF").upper() not in ("OFF", "0", "NO", "FALSE", "")


def _build_inputs(lock: Lock, pins: Pins, cython: bool) -> dict[str, str]:
    """Return the version or hash of each toolchain package that can affect the build."""
    pinned = {re.split(r"[^\w.+-]", spec)[0].lower() for spec in pins.conda}
    seen = {}
    for file in lock.toolchain:
        if file.name in pinned and not _TORCH.fullmatch(file.name):
            seen[file.name] = file.sha256
        elif file.name == "cmake" or (cython and file.name == "python"):
            # Patch releases do not affect the build.
            seen[file.name] = ".".join(file.version.split(".")[:2])
        elif _BUILD_INPUTS.fullmatch(file.name) or (cython and file.name == "cython"):
            seen[file.name] = file.version
    return seen
