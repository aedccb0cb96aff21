"""What a CUDA pin puts in an environment."""

import re

from packaging.version import Version

from lab.case.lock import Lock

_WITH_NVCC = Version("12")
# The newest g++ that each nvcc accepts as its host compiler.
_HOST_COMPILERS = {(12, 0): 12, (12, 4): 13, (12, 8): 14, (13, 0): 15}
# The runtime library that TVM's wheels link, whichever compiler makes their kernels.
WHEEL_RUNTIME = "nvidia-cuda-runtime"


def toolkit_specs(version: str) -> tuple[str, ...]:
    """Before CUDA 12, conda-forge has the libraries and NVRTC, but no nvcc."""
    series = ".".join(version.split(".")[:2])
    if Version(version) < _WITH_NVCC:
        return (f"cudatoolkit={series}",)
    return (f"cuda-version={series}", "cuda-nvcc-impl", "cuda-nvrtc", "cuda-driver-dev")


def host_compiler(version: str, preferred: str) -> str:
    limits = [
        gxx for since, gxx in _HOST_COMPILERS.items() if since <= (*Version(version).release, 0)
    ]
    return str(min(int(preferred), limits[-1])) if limits else preferred


def torch_major(lock: Lock) -> int | None:
    """The CUDA that the lock's torch from PyPI was built for, read from the cuDNN that it needs."""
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
    # From 2026-06-16 TVM's default is NVRTC, which it reaches only through this package.
    if lock.request.cuda and not lock.version_of("cuda-bindings"):
        env["TVM_CUDA_COMPILE_MODE"] = "nvcc"
    return env
