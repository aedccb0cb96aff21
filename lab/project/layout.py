"""Classify the files of TVM's repository by their effect on a build or a run. No I/O."""

import enum
import re
from functools import lru_cache


class Role(enum.Enum):
    """How a file in TVM's repository affects the TVM that is built from it."""

    NATIVE = "native"  # an input of the compiled libraries
    PYTHON = "python"  # used at run time, but never compiled
    INERT = "inert"  # affects neither the build nor a run


# The folders of Python packages. Older trees keep topi, nnvm and vta next to their C++ code.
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
# The package reads these files at run time. Any other file under a Python root may be compiled, as
# Cython sources are.
_PYTHON_ENDINGS = (".py", ".pyi", ".rly", ".g4", ".interp", ".tokens", ".json")
# The build itself runs these Python files.
_BUILD_SCRIPTS = ("python/setup.py", "vta/python/vta/pkg_config.py")

# The median fraction of object files that depend on one header, by the header's folder under
# include/tvm. Measured on the include graphs of TVM's commits from 2019 to 2026.
_HEADER_REACH = {
    "runtime": 0.92,
    "ffi": 0.91,
    "node": 0.88,
    "ir": 0.76,
    "target": 0.41,
    "tir": 0.37,
    "arith": 0.22,
    "relay": 0.17,
    "meta_schedule": 0.09,
    "relax": 0.06,
    "topi": 0.02,
}
_PRIVATE_REACH = 0.01
# These two are guesses: for a header in a folder that is not listed above, and for one source file
# among some 500.
_PUBLIC_REACH, _SOURCE_REACH = 0.3, 0.002
_INCLUDED_EVERYWHERE = tuple(
    f"3rdparty/{name}" for name in ("dlpack", "dmlc-core", "tvm-ffi", "HalideIR")
)
# These submodules are fetched only if their CMake option is on. Some are large, and the commit that
# TVM pinned for libflash_attn was unavailable for months. All other submodules are always fetched.
OPTIONAL_SUBMODULES = {
    "3rdparty/cutlass": "USE_CUTLASS",
    "3rdparty/cutlass_fpA_intB_gemm": "USE_CUTLASS",
    "3rdparty/libflash_attn": "USE_CUTLASS",
    "3rdparty/flashinfer": "USE_FLASHINFER",
    "3rdparty/OpenCL-Headers": "USE_OPENCL",
    "3rdparty/cnpy": "USE_CPP_RTVM",
    "3rdparty/zlib": "USE_CPP_RTVM",
}

# The Python packages other than `tvm`. Each has its own folder, as in topi/python/topi.
_SIBLINGS = "topi|nnvm|vta"
_INSTALLED = re.compile(rf"(?:^|.*(?:/python|^python|-packages|\.egg)/)((tvm|{_SIBLINGS})/.+\.py)")
_NATIVE = re.compile(r"(?:.*/)?((?:src|include/tvm)/.+\.(?:cc|h))")


@lru_cache(maxsize=1 << 16)
def role(path: str) -> Role:
    """Classify a path in TVM's repository as a build input, a Python file, or irrelevant.

    An unknown path counts as a build input, since a needless build is better than a stale one.
    """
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


def recompile_fraction(path: str) -> float:
    """Estimate the fraction of TVM's object files that a change to this native file recompiles."""
    if path in _INCLUDED_EVERYWHERE:
        return 1.0
    if not path.endswith((".h", ".hpp", ".cuh")):
        return _SOURCE_REACH
    if found := re.search(r"(?:^|/)include/(?:tvm/)?([^/]+)", path):
        return _HEADER_REACH.get(found[1], _PUBLIC_REACH)
    return _PRIVATE_REACH


def tree_path(file: str) -> str | None:
    """Convert a file name from a stack trace to its path in TVM's repository.

    Return None for a file that is not TVM's, or that is in a submodule.
    """
    file = re.sub(r"/(?:\./)+", "/", file)
    if "3rdparty/" in file.rpartition("/tvm/")[2] or "/tvm-ffi/" in file:
        return None
    if found := _INSTALLED.fullmatch(re.sub(r"^tvm/python/", "python/", file)):
        return f"python/{found[1]}" if found[2] == "tvm" else f"{found[2]}/python/{found[1]}"
    found = _NATIVE.fullmatch(file)
    return found[1] if found else None
