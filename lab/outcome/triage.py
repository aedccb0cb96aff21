"""What kind of failure a model's is, in which operator, and which failures have one cause."""

import re
from typing import Any, Literal

from lab.case.model import Case
from lab.case.onnx import is_model
from lab.errors import InputError, Skipped
from lab.outcome.model import Outcome

Category = Literal[
    "unsupported operator", "import error", "compile error", "crash", "wrong result", "timeout"
]

# How images/onnx_case.py starts the reasons for which it stops, and the next step for each.
_BAD_INPUT = {
    "onnxruntime rejects the model": "That is no failure of TVM. Check it with onnx.checker, or "
    "give it inputs that it accepts with --inputs or --dim.",
    "onnx cannot load the model": "Export or download it again, with its weights.",
    "The inputs do not fit": "Give an array for each input, in its shape: "
    'numpy.savez("inputs.npz", NAME=array).',
}
_CANNOT_FEED = "Lab cannot pass a value"
_UNSUPPORTED = re.compile(r"operators are not supported for frontend ONNX: (.*)")


def check_model_ending(case: Case, outcome: Outcome, output: str | None = None) -> None:
    """Raise if the run of a model ended in a way that says nothing of TVM."""
    message = outcome.message or ""
    if outcome.kind == "exit":
        for opening, advice in _BAD_INPUT.items():
            if message.startswith(opening):
                raise InputError(f"{case.name}: {message}", advice)
        if message.startswith(_CANNOT_FEED):
            raise Skipped(f"It compiles, but was not run. {message}")
    at_limit = outcome.kind in ("timeout", "oom")
    if at_limit and output is not None and "Target:" not in output and is_model(case):
        raise Skipped(
            f"{message} That was before TVM had the model.",
            f"Raise {'--timeout' if outcome.kind == 'timeout' else '--memory'}.",
        )


def triage(case: Case, outcome: Outcome, output: str) -> dict[str, Any]:
    """The fields of a result that describe a model's failure."""
    if outcome.kind == "ok" or outcome.in_tvm_import or not is_model(case):
        return {}
    category = _category(outcome)
    operator = _operator(outcome, output)
    return {"category": category, "operator": operator, "cause": f"{category}: {outcome}"}


def _category(outcome: Outcome) -> Category:
    functions = {frame.function for frame in outcome.frames}
    if outcome.kind == "timeout":
        return "timeout"
    if outcome.kind != "exception" or "run_model" in functions:
        return "crash"
    if "compare" in functions:
        return "wrong result"
    if _UNSUPPORTED.search(outcome.message or ""):
        return "unsupported operator"
    return "import error" if functions & {"import_model", "from_onnx"} else "compile error"


def _operator(outcome: Outcome, output: str) -> str | None:
    """The operator that TVM names or was converting, or else the model's only one."""
    if found := _UNSUPPORTED.search(outcome.message or ""):
        return ", ".join(sorted(found[1].split(", ")))
    if found := re.search(r"^Converting: (.+)", output, re.MULTILINE):
        return found[1]
    found = re.search(r"^Operators: (.+)", output, re.MULTILINE)
    operators = set(found[1].split(", ") if found else ())
    operators = operators - {"Constant"} or operators
    return operators.pop() if len(operators) == 1 else None
