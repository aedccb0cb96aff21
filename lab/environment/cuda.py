"""Choose the packages and environment variables that a CUDA pin adds to an environment."""

import re

from packaging.version import Version

from lab.case.lock import Lock

_WITH_NVCC = Version("12")
# The newest g++ that each nvcc accepts as its host compiler.
_HOST_COMPILERS = {(12, 0): 12, (12, 4): 13, (12, 8): 14, (13, 0): 15}
# The CUDA runtime library that TVM's wheels link against, whichever compiler builds the kernels.
WHEEL_RUNTIME = "nvidia-cuda-runtime"


def toolkit_specs(version: str) -> tuple[str, ...]:
    """Return the conda-forge specs that install this version of the CUDA toolkit.

    Before CUDA 12, conda-forge has the libraries and NVRTC, but no nvcc.
    """
    series = ".".join(version.split(".")[:2])
    if Version(version) < _WITH_NVCC:
        return (f"cudatoolkit={series}",)
    return (f"cuda-version={series}", "cuda-nvcc-impl", "cuda-nvrtc", "cuda-driver-dev")


def host_compiler(version: str, preferred: str) -> str:
    """Return the `preferred` g++ version, or the newest that this CUDA accepts if that is older."""
    limits = [
        gxx for since, gxx in _HOST_COMPILERS.items() if since <= (*Version(version).release, 0)
    ]
    return str(min(int(preferred), limits[-1])) if limits else preferred


def torch_major(lock: Lock) -> int | None:
    """Return the major CUDA version that the lock's torch wheel was built for.

    The version is read from the name of the cuDNN package. Return None if the lock has no torch
    wheel or no cuDNN package.
    """
    if not any(wheel.name == "torch" for wheel in lock.packages):
        return None
    found = (re.fullmatch(r"nvidia-cudnn-cu(\d+)", wheel.name) for wheel in lock.packages)
    return next((int(match[1]) for match in found if match), None)


def toolchain_variables(lock: Lock) -> dict[str, str]:
    if not lock.request.cuda:
        return {}
    has_nvcc = Version(lock.request.cuda) >= _WITH_NVCC
    return {"CUDA_PATH": "$LAB_TOOLCHAIN/cuda-root" if has_nvcc else "$LAB_TOOLCHAIN"}


def package_variables(lock: Lock) -> dict[str, str]:
    env = {}
    if lock.request.cuda and (runtime := lock.version_of(WHEEL_RUNTIME)):
        env["LD_LIBRARY_PATH"] = f"$LAB_PACKAGES/python/nvidia/cu{Version(runtime).major}/lib"
    # From 2026-06-16 TVM compiles with NVRTC by default, which needs the cuda-bindings package.
    if lock.request.cuda and not lock.version_of("cuda-bindings"):
        env["TVM_CUDA_COMPILE_MODE"] = "nvcc"
    return env
