"""A case's files, as the reading of an outcome needs them."""

import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from lab.case.model import Case
from lab.errors import InputError
from lab.outcome.model import Frame
from lab.python_source import statement_at


@dataclass(frozen=True)
class CaseSources:
    case: Case
    replaced: Mapping[str, bytes]

    def statement(self, frame: Frame) -> str | None:
        if frame.file not in self.case.files or not frame.line or frame.native:
            return None
        return statement_at(self.replaced.get(frame.file) or self.case.read(frame.file), frame.line)

    def left_behind(self, name: str) -> bool:
        held = (*self.case.files, *self.case.folders)
        if any(PurePosixPath(other).is_relative_to(name) for other in held):
            return False
        return any(os.path.exists(os.path.join(root, name)) for root in (self.case.home, "."))


def refuse_hiding(case: Case, script: str, packages: Collection[str]) -> None:
    """TVM did not import. If a file of the case hides a package from it, that is not its fault."""
    taken = {"tvm", "tvm_ffi", *sys.stdlib_module_names, *(x.replace("-", "_") for x in packages)}
    for module in sorted(taken):
        for name in (f"{module}.py", f"{module}/__init__.py"):
            if str(PurePosixPath(script).parent / name) in case.files:
                raise InputError(
                    f"{case.name}: its file {name} hides the package {module}, so TVM does not "
                    "import.",
                    "Rename the file.",
                )
