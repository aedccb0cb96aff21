"""A bare script or an ONNX model, as a case with defaults."""

import ast
import io
import re
import tokenize
import tomllib
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import ValidationError

from lab.case.load import explain
from lab.case.model import Case, CaseFile, Pins
from lab.errors import InputError
from lab.text import decode

# Imports that name their package beyond doubt. A guess at any other could install a stranger's.
WELL_KNOWN = ("onnx", "onnxruntime", "pytest", "scipy", "torch", "torchvision")
_PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.10", "3.9", "3.8", "3.7", "3.6", "3.5")
_HEADER = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)*?)# ///[ \t]*$", re.MULTILINE)
_HEADER_ADVICE = "See https://peps.python.org/pep-0723/ for the header's format."


def case_of_script(path: Path) -> Case:
    path = path.absolute()
    source = _read_source(path)
    pins = Pins(packages=imported_packages(source)).overlaid(_header_pins(source, path))
    # One fixed name, so that a script called onnx.py does not hide the package.
    spec = CaseFile(title=path.name, pins=pins)
    content = path.read_bytes()
    files: dict[str, Path | bytes] = {
        spec.script: source.encode() if content[:2] in (b"\xff\xfe", b"\xfe\xff") else content
    }
    return Case(path.name, path, spec, files)


def imported_modules(source: str) -> set[str]:
    """The dotted names that `source` imports."""
    modules = set()
    try:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules |= {f"{node.module}.{alias.name}" for alias in node.names}
    except (SyntaxError, ValueError, RecursionError):
        # The environment's Python may be newer than lab's, and accept it.
        modules = set(re.findall(r"^\s*(?:import|from)\s+([\w.]+)", source, re.MULTILINE))
    return modules


def imported_packages(source: str) -> tuple[str, ...]:
    """The well-known packages that `source` imports, itself or through a front end of TVM."""
    modules = imported_modules(source)
    names = {module.split(".")[0] for module in modules}
    for module in modules:
        names.update(re.findall(r"^tvm\.\w+\.frontend\.(onnx|torch)\b", module))
        if re.match(r"tvm\.testing\b", module):
            names.add("pytest")
    return tuple(name for name in WELL_KNOWN if name in names)


def _read_source(path: Path) -> str:
    try:
        content = path.read_bytes()
        try:
            return decode(content)
        except UnicodeDecodeError:
            return content.decode(tokenize.detect_encoding(io.BytesIO(content).readline)[0])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.", "Check the path and its mode.") from None
    except (SyntaxError, UnicodeDecodeError):
        raise InputError(f"{path} is not text in UTF-8.", "Save it as UTF-8.") from None


def _header_pins(source: str, path: Path) -> Pins:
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
    except (InvalidSpecifier, ValueError) as error:
        raise InputError(f"{path}: in its header, {error}.", _HEADER_ADVICE) from None


def _python_for(allowed: SpecifierSet) -> str | None:
    if not allowed:
        return None
    for specifier in allowed:
        if specifier.operator == "==":
            return specifier.version.removesuffix(".*")
    for python in _PYTHONS:
        if allowed.contains(f"{python}.99"):
            return python
    raise ValueError(f"lab has no Python for requires-python {allowed}")
