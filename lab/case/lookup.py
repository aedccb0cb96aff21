"""Finds and loads the cases that the user's targets refer to: names, folders and files."""

import re
from pathlib import Path

from lab import state
from lab.case.load import CASE_FILE, load_case
from lab.case.model import Case, CaseFile
from lab.case.onnx import case_of_model
from lab.case.script import case_of_script
from lab.case.tests import in_tvm_tests, with_test
from lab.errors import InputError, did_you_mean
from lab.settings import Settings, load_settings

_FILE_KINDS = {".py": case_of_script, ".onnx": case_of_model}


def known_cases(settings: Settings) -> dict[str, Path]:
    """Return the folder of every case that can be referred to by name.

    A user's case overrides a bundled case of the same name.
    """
    found = {}
    for root in (state.bundled("cases"), Path("cases").absolute(), *settings.cases):
        found.update({path.parent.name: path.parent for path in root.glob(f"*/{CASE_FILE}")})
    return {name: found[name] for name in sorted(found, key=_natural_sort_key)}


def locate(target: str, settings: Settings) -> list[Path]:
    """Return the paths of the case folders, scripts and models that `target` refers to.

    A target is a case's name or number, a file, `FILE::test`, or a folder to search.
    """
    if "::" in target and not Path(target).exists():
        file, _, test = target.partition("::")
        return [Path(f"{path}::{test}") for path in locate(file, settings)]
    path = Path(target)
    if in_tvm_tests(path) == path.as_posix():
        return [path]
    if path.name == CASE_FILE and path.is_file():
        return [path.parent]
    if path.is_file() or (path / CASE_FILE).is_file():
        return [path]
    known = known_cases(settings)
    for name in (target, f"case-{target.lstrip('#')}"):
        if name in known:
            return [known[name]]
    if path.is_dir():
        if found := _targets_under(path):
            return found
        raise InputError(
            f"{path} contains no case, script or model.",
            f"A target is a folder with a {CASE_FILE}, a .py file or an .onnx file.",
        )
    suggestion = did_you_mean(target, known) or did_you_mean(f"case-{target}", known)
    if path.suffix in _FILE_KINDS or len(path.parts) > 1:
        suggestion = did_you_mean(target, map(str, path.parent.glob("*")))
    raise InputError(
        f"There is no case or file {target!r}.", f"{suggestion}`lab list` shows the cases."
    )


def load_target(path: Path) -> Case:
    """Load a case folder, a script, an ONNX model or `FILE::test` as a case.

    A path under TVM's `tests/python/` that is not on disk gives a case with no files. They are read
    from TVM's history later, once the version is known.
    """
    if "::" in str(path) and not path.exists():
        file, _, test = str(path).partition("::")
        return with_test(load_target(Path(file)), test)
    if in_tvm_tests(path) and not path.exists():
        return Case(path.name, path.absolute(), CaseFile(title=str(path), script=str(path)))
    if path.is_dir():
        return load_case(path)
    if path.suffix.lower() not in _FILE_KINDS:
        raise InputError(
            f"{path} is neither a script (.py) nor a model (.onnx).",
            f"If it is a report, make a case of it first: lab import {path}",
        )
    return _FILE_KINDS[path.suffix.lower()](path)


def find_case(target: str | Path, settings: Settings | None = None) -> Case:
    """Load the single case that `target` refers to: a name, a folder, a script or a model."""
    first, *others = locate(str(target), settings or load_settings())
    if others:
        raise InputError(
            f"{target} contains {len(others) + 1} targets, and this command takes one.",
            f"Name one of them, such as {first}.",
        )
    return load_target(first)


def save_last_run(settings: Settings, case: Case) -> None:
    test = case.spec.test if "::" in case.name else None
    state.write_json(settings.home / "last-run.json", {"path": str(case.path), "test": test})


def last_run(settings: Settings) -> Case | None:
    """Return the case of the latest `lab run`, or None if there was none or its path is gone."""
    last = state.read_json(settings.home / "last-run.json") or {}
    if not last.get("path") or not Path(last["path"]).exists():
        return None
    return with_test(load_target(Path(last["path"])), last.get("test"))


def _targets_under(folder: Path) -> list[Path]:
    found = []
    for path in sorted(folder.iterdir(), key=lambda path: _natural_sort_key(path.name)):
        if path.name.startswith(".") or path.name in ("conftest.py", "__init__.py"):
            continue
        if (path / CASE_FILE).is_file() or (path.is_file() and path.suffix in _FILE_KINDS):
            found.append(path)
        elif path.is_dir() and not path.is_symlink():
            found += _targets_under(path)
    return found


def _natural_sort_key(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name)
