"""The TVM reproduction lab: rebuild the environment of a bug report, run it, and bisect it.

    import lab

    result = lab.run_trial(lab.Trial(lab.find_case("case-20117"), tvm="0.26.0"))

Each public name is imported on first use, which keeps `import lab` fast.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from lab.bisect.driver import bisect
    from lab.bisect.request import Request
    from lab.case.extras import with_extras
    from lab.case.load import load_case
    from lab.case.lookup import find_case
    from lab.case.model import Case, Deviation, Pins, Signature
    from lab.case.onnx import ModelOptions
    from lab.environment.source.options import SourceOptions
    from lab.errors import InputError, LabError, MachineError, NoAnswer
    from lab.export.folder import Exported, export_case
    from lab.intake.importer import Imported, import_report
    from lab.intake.remote import Sites
    from lab.outcome.model import Outcome
    from lab.project.patch import Patch
    from lab.reduce.driver import Reduction, reduce_case
    from lab.report.bisect.model import BisectReport
    from lab.result import Result
    from lab.settings import Settings, load_settings
    from lab.triage.driver import Triaged, triage_reports
    from lab.trial import Plan, Trial, plan, run, run_trial

_NAMES_BY_MODULE = {
    "lab.bisect.request": ("Request",),
    "lab.case.extras": ("with_extras",),
    "lab.case.load": ("load_case",),
    "lab.case.lookup": ("find_case",),
    "lab.case.model": ("Case", "Deviation", "Pins", "Signature"),
    "lab.case.onnx": ("ModelOptions",),
    "lab.environment.source.options": ("SourceOptions",),
    "lab.errors": ("InputError", "LabError", "MachineError", "NoAnswer"),
    "lab.export.folder": ("Exported", "export_case"),
    "lab.intake.importer": ("Imported", "import_report"),
    "lab.intake.remote": ("Sites",),
    "lab.outcome.model": ("Outcome",),
    "lab.project.patch": ("Patch",),
    "lab.reduce.driver": ("Reduction", "reduce_case"),
    "lab.report.bisect.model": ("BisectReport",),
    "lab.result": ("Result",),
    "lab.settings": ("Settings", "load_settings"),
    "lab.triage.driver": ("Triaged", "triage_reports"),
    "lab.trial": ("Plan", "Trial", "plan", "run", "run_trial"),
}
__all__ = [
    "BisectReport",
    "Case",
    "Deviation",
    "Exported",
    "Imported",
    "InputError",
    "LabError",
    "MachineError",
    "ModelOptions",
    "NoAnswer",
    "Outcome",
    "Patch",
    "Pins",
    "Plan",
    "Reduction",
    "Request",
    "Result",
    "Settings",
    "Signature",
    "Sites",
    "SourceOptions",
    "Triaged",
    "Trial",
    "bisect",
    "export_case",
    "find_case",
    "import_report",
    "load_case",
    "load_settings",
    "plan",
    "reduce_case",
    "run",
    "run_trial",
    "triage_reports",
    "with_extras",
]

if not TYPE_CHECKING:  # With a module `__getattr__`, a type checker would accept any name.

    def __getattr__(name: str) -> object:
        if name == "bisect":  # `lab.bisect` is a package that can also be called as a function.
            return importlib.import_module("lab.bisect")
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(importlib.import_module(module), name)
        raise AttributeError(f"module 'lab' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
