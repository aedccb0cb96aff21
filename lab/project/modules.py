"""Explain a failure in which a script imports a module that this TVM version lacks."""

import ast
import datetime
import re
import tomllib
from functools import cache
from pathlib import Path

from packaging.specifiers import SpecifierSet

from lab.case.fields import Model
from lab.outcome.model import Outcome
from lab.python_source import body_of, imports_of

_MISSING = re.compile(
    r"No module named 'tvm\.(?:script\.)?(\w+)"
    r"|cannot import name '(\w+)'(?: from 'tvm(?:\.script)?'|$)"
    r"|module 'tvm(?:\.script)?' has no attribute '(\w+)'"
)


class TvmModule(Model):
    """A module that only some TVM versions have. modules.toml explains each field."""

    since: datetime.date
    until: datetime.date = datetime.date.max
    has_it: str
    lacked_by: str | None = None
    now: str | None = None


@cache
def table() -> dict[str, TvmModule]:
    rows = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    return {name: TvmModule(**row) for name, row in rows.items() if name != "format"}


def missing_from_release(version: str, script: str) -> str | None:
    """Return a module that the script always imports and that this release lacks, or None.

    Only releases with no wheel are known, since a wheel takes seconds to try.
    """
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        return None
    imports = (x for x in body_of(script) if isinstance(x, ast.Import | ast.ImportFrom))
    names = imports_of("\n".join(map(ast.unparse, imports)))
    for name, module in table().items():
        is_used = any(re.match(rf"tvm\.(script\.)?{name}\b", imported) for imported in names)
        if is_used and module.lacked_by and version in SpecifierSet(module.lacked_by):
            return name
    return None


def explain_missing(failure: Outcome, day: datetime.date | None) -> str | None:
    """Return a message that explains why this TVM lacks a module, and which TVM has it.

    `day` is the date of the TVM that ran. Return None unless the failure names a module that was
    added after that date or removed before it.
    """
    found = _MISSING.search(failure.message or "")
    name = next(filter(None, found.groups())) if found else ""
    module = table().get(name)
    if module is None or day is None or module.since <= day <= module.until:
        return None
    if day < module.since:
        lack = f"which this TVM does not have yet: main has it from {module.since}"
    else:
        replaced = f", and {module.now} took its place" if module.now else ""
        lack = f"which this TVM no longer has: main had it until {module.until}{replaced}"
    return f"The script uses tvm.{name}, {lack}. Try --tvm {module.has_it}."
