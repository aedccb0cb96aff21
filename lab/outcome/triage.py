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
_NO_FRONTEND = "This TVM has no ONNX front end"
_UNSUPPORTED = re.compile(r"operators are not supported for frontend ONNX: (.*)")
_PYTHONS_OWN = re.compile(
    r"^(Attribute|Index|Key|Name|Recursion|UnboundLocal|ZeroDivision)Error"
    r"|object (of type|is not|cannot be)|operand type|values to unpack"
    r"|(positional|keyword) argument|^[^ ]+: [^ ]*$"
)
_CHECK = re.compile(r"Check failed: .*?( is false|\)) ?:")
# A number, a type with its width, or a name from the model.
_PARTICULAR = re.compile(r"[\w./:-]*(\d|/|::)[\w./-]*|(?<=^Node )\S*")


def check_model_ending(case: Case, outcome: Outcome, output: str) -> None:
    """Raise if the run of a model ended in a way that says nothing of TVM."""
    message = outcome.message or ""
    if outcome.kind == "exit":
        for opening, advice in _BAD_INPUT.items():
            if message.startswith(opening):
                raise InputError(f"{case.name}: {message}", advice)
        if message.startswith(_NO_FRONTEND):
            raise Skipped(message, "Choose another with --frontend, or another TVM.")
        if message.startswith(_CANNOT_FEED):
            raise Skipped(f"It compiles, but was not run. {message}")
    at_limit = outcome.kind in ("timeout", "oom")
    if at_limit and "Target:" not in output and is_model(case):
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
    # With no operator to blame, only models of the same operators can be taken to fail alike.
    suspects = operator or ", ".join(sorted(_operators(output)))
    return {
        "category": category,
        "operator": operator,
        "cause": cause_of(category, outcome, suspects),
    }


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
    operators = _operators(output)
    return operators.pop() if len(operators) == 1 else None


def _operators(output: str) -> set[str]:
    found = re.search(r"^Operators: (.+)", output, re.MULTILINE)
    operators = set(found[1].split(", ") if found else ())
    return operators - {"Constant"} or operators


def cause_of(category: Category, outcome: Outcome, operators: str) -> str:
    """A line that the failures of one bug share, in any model and on any version.

    Words that TVM chose, and the C++ function that says them, tell a bug from others. Python's own
    errors, crashes and wrong values read alike for any bug, so there the operator has to.
    """
    message = (outcome.message or "").strip()
    if category == "unsupported operator":
        return f"{category}: {operators}"
    if category == "wrong result":
        differs = re.search(r"in its (\w+)", message.partition("\n")[0])
        return f"{category} in {operators}: the {differs[1] if differs else 'number of outputs'}"
    own = [x for x in outcome.frames if x.in_tvm and x.named and not x.is_plumbing]
    native = own[-1].function if own and own[-1].native else None
    is_worded = outcome.kind == "exception" and message and not _PYTHONS_OWN.search(str(outcome))
    words = ": ".join(filter(None, (outcome.type or outcome.kind, _general(message))))
    where = "" if is_worded else f" in {operators}"
    return f"{category}{where}: {words}" + (f" ({native})" if native else "")


def _general(message: str) -> str:
    """Its first sentence, without what is particular to one model."""
    first, _, rest = message.partition("\n")
    check = found[0] if (found := _CHECK.match(first)) else ""
    detail = re.split(r"(?<=[a-z]{2})\. ", first.removeprefix(check))[0]
    # Code and shapes stand in brackets, and go on to the end of the sentence.
    detail = re.sub(r"\S*[(\[].*", "...", detail)
    named = re.search(r"\brelax\.[\w.]+", rest) if first.endswith(":") else None
    return " ".join([*_PARTICULAR.sub("_", check + detail).split(), *([named[0]] if named else [])])
