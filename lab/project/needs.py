"""What a commit's own files say that its build needs."""

import re
import tomllib
from dataclasses import dataclass
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from lab.history.commits import read_tree
from lab.project.layout import PYTHON_ROOTS
from lab.project.repository import Repository

_ANY = Version("0")
# What Cython sources are written for. 3.1 came in May 2025, and dropped names that older ones use.
_CYTHON = ("cython=3.0", "setuptools")
_WHEEL_BUILDER = ("scikit-build-core", "setuptools-scm")
# The modules that `import tvm`, its front ends or tvm.testing have needed at some time, and their
# packages. The tree imports many more, but only for targets and models that a case then names.
_PACKAGES = {
    "attr": "attrs",
    "cloudpickle": "cloudpickle",
    "decorator": "decorator",
    "ml_dtypes": "ml-dtypes",
    "packaging": "packaging",
    "psutil": "psutil",
    "pytest": "pytest",
    "scipy": "scipy",
    "synr": "synr",
    "tornado": "tornado",
    "typed_ast": "typed-ast",
    "typing_extensions": "typing-extensions",
}
_VERSION_FILES = ("python/tvm/libinfo.py", "python/tvm/_ffi/libinfo.py")


@dataclass(frozen=True)
class Needs:
    standard: int | None  # of C++
    python: Version  # each the least that the tree accepts
    llvm: Version
    cmake: Version
    tools: tuple[str, ...]
    packages: tuple[str, ...]


def read_needs(repository: Repository, commit: str) -> Needs:
    paths = {entry.path for entry in read_tree(repository.mirror.git, commit)}

    def text(path: str) -> str:
        content = repository.read(commit, path) if path in paths else None
        return re.sub(r"(?m)^\s*#.*", "", content or "")

    cmake, project = text("CMakeLists.txt"), _project(text("pyproject.toml"))
    standards = re.findall(r"(?:-std=c\+\+|CXX_STANDARD )([12]\d)\b", cmake)
    # TVMScript's first parser was released in step with TVM, which pins it here.
    synr = re.findall(r'"(synr)", *"(==[\d.]+)"', text("python/gen_requirements.py"))
    packages = ["numpy", *_imported(repository, commit), *_listed(project), *map("".join, synr)]
    return Needs(
        standard=max(map(int, standards), default=None),
        python=_version(r">=\s*(3\.\d+)", str(project.get("requires-python", ""))),
        llvm=_version(r"requires LLVM (\d+)", text("cmake/utils/FindLLVM.cmake")),
        cmake=_version(r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+(\d+\.\d+)", cmake),
        tools=_tools(paths),
        packages=tuple(sorted(set(packages))),
    )


def _tools(paths: set[str]) -> tuple[str, ...]:
    """What the tree needs from conda-forge, chiefly to build its Python binding."""
    if "python/tvm/relay/grammar/py3/RelayParser.py" in paths:
        # Relay reads its prelude with this generated parser, whose runtime has no wheel.
        return ("antlr-python-runtime=4.7.2",)
    if "3rdparty/tvm-ffi" in paths:
        return ("cython", *_WHEEL_BUILDER)
    if "ffi/pyproject.toml" in paths:
        return (*_CYTHON, *_WHEEL_BUILDER)
    ours = [path for path in paths if path.startswith("python/")]
    # Beside a ctypes binding the Cython one is optional, and the reports' frames are in ctypes.
    if any("/_ctypes/" in path for path in ours):
        return ()
    return _CYTHON if any(path.endswith(".pyx") for path in ours) else ()


def _imported(repository: Repository, commit: str) -> list[str]:
    pattern = f"^ *(import|from) ({'|'.join(_PACKAGES)})([ .]|$)"
    folders = [f"{root}/*.py" for root in PYTHON_ROOTS]
    found = repository.mirror.git.ask("grep", "-hoE", "--no-color", pattern, commit, "--", *folders)
    return [_PACKAGES[word] for word in set(re.findall(r"\w+", found or "")) & _PACKAGES.keys()]


def _version(pattern: str, text: str) -> Version:
    match = re.search(pattern, text)
    return Version(match[1]) if match else _ANY


def _project(text: str) -> dict[str, Any]:
    try:
        project = tomllib.loads(text).get("project")
    except tomllib.TOMLDecodeError:
        return {}
    return project if isinstance(project, dict) else {}


def _listed(project: dict[str, Any]) -> list[str]:
    """The names alone: the date picks the versions, and one lock must serve many commits."""
    listed, names = project.get("dependencies"), []
    for item in listed if isinstance(listed, list) else []:
        try:
            names.append(canonicalize_name(Requirement(str(item)).name))
        except InvalidRequirement:
            continue
    # The FFI is built from the tree, and needs typing-extensions.
    return ["typing-extensions" if name == "apache-tvm-ffi" else name for name in names]
