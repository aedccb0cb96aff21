"""Turns a bare Python script into a case with default settings."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path

from packaging.specifiers import SpecifierSet
from pydantic import ValidationError

from lab.case.files import check_script_size
from lab.case.load import explain
from lab.case.model import Case, CaseFile, Pins
from lab.case.modules import local_modules
from lab.case.tests import has_test_name, in_tvm_tests
from lab.case.tvm_conftest import CONFTEST, adapt_conftest
from lab.errors import InputError
from lab.python_source import decode_script, imports_of, runnable

# For these imports the package name is certain. Guessing the package for any other import could
# install untrusted code.
WELL_KNOWN_PACKAGES = ("onnx", "onnxruntime", "pytest", "scipy", "torch", "torchvision")
_PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.10", "3.9", "3.8", "3.7", "3.6", "3.5")
_HEADER = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)*?)# ///[ \t]*$", re.MULTILINE)
_HEADER_ADVICE = "See https://peps.python.org/pep-0723/ for the header's format."


def case_of_script(path: Path) -> Case:
    path = path.absolute()
    if name := in_tvm_tests(path):
        root = Path(path.as_posix().removesuffix(name))
    else:
        root, name = path.parent, path.name
    return case_in_tree(path, name, lambda other: _read(root / other))


def case_in_tree(path: Path, name: str, read: Callable[[str], bytes | None]) -> Case:
    """Return a case made of the script `name` and the local modules that it imports.

    `read` returns a file's content by its path in the script's source tree, or None if it is
    missing.
    """
    if (content := read(name)) is None:
        raise InputError(f"There is no file {path}.", "Check the path.")
    source = decode_script(content, path)
    modules = local_modules(name, content, read)
    sources = (source, *(decode_script(text, other) for other, text in modules.items()))
    packages = dict.fromkeys(package for text in sources for package in imported_packages(text))
    pins = Pins(packages=tuple(sorted(packages))).overlaid(_header_pins(source, path))
    if in_tvm_tests(Path(name)):
        modules[CONFTEST] = adapt_conftest(modules.get(CONFTEST, b""))
    # Pytest finds tests by their file's name. Any other script gets one fixed name, so that one
    # called onnx.py does not hide the package.
    keeps_name = "/" in name or has_test_name(name) or "repro.py" in modules
    spec = CaseFile(title=path.name, pins=pins, script=name if keeps_name else "repro.py")
    return Case(path.name, path, spec, {spec.script: content, **modules})


def _read(path: Path) -> bytes | None:
    try:
        if not path.is_file():
            return None
        check_script_size(path, path.stat().st_size)
        return runnable(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}.", "Check the path and its permissions."
        ) from None


def imported_modules(source: str) -> set[str]:
    """Return the dotted names of the modules that `source` imports, except relative imports."""
    return {name for name in imports_of(source) if not name.startswith(".")}


def imported_packages(source: str) -> tuple[str, ...]:
    """Return the well-known packages that `source` imports, directly or through TVM's modules."""
    modules = imported_modules(source)
    names = {module.split(".")[0] for module in modules}
    for module in modules:
        names.update(re.findall(r"^tvm\.\w+\.frontend\.(onnx|torch)\b", module))
        if re.match(r"tvm\.testing\b", module):
            names.add("pytest")
    return tuple(name for name in WELL_KNOWN_PACKAGES if name in names)


def _header_pins(source: str, path: Path) -> Pins:
    """Return the pins in a script's PEP 723 header, which are empty if it has no header."""
    found = _HEADER.search(source)
    if not found:
        if re.search(r"^# /// script\s*$", source, re.MULTILINE):
            raise InputError(f"{path}: its header has no closing `# ///`.", _HEADER_ADVICE)
        return Pins()
    try:
        header = tomllib.loads(re.sub(r"^# ?", "", found[1], flags=re.MULTILINE))
        allowed = SpecifierSet(str(header.get("requires-python", "")))
        return Pins(packages=header.get("dependencies", ()), python=_python_for(allowed))
    except ValidationError as error:
        raise InputError(f"{path}: in its header, {explain(error)[1]}.", _HEADER_ADVICE) from None
    except ValueError as error:
        raise InputError(f"{path}: in its header, {error}.", _HEADER_ADVICE) from None


def _python_for(allowed: SpecifierSet) -> str | None:
    """Return lab's preferred Python version among those `allowed`, or None if any will do."""
    if not allowed:
        return None
    for specifier in allowed:
        if specifier.operator == "==":
            return specifier.version.removesuffix(".*")
    for python in _PYTHONS:
        if allowed.contains(f"{python}.99"):
            return python
    raise ValueError(f"lab has no Python for requires-python {allowed}")


def import_tvm_case() -> Case:
    """Return a case that only imports TVM, for commands on TVM itself that are given no case."""
    files: dict[str, Path | bytes] = {"repro.py": b"import tvm\n"}
    return Case("import-tvm", Path("import tvm"), CaseFile(title="Import TVM"), files)
