"""Classifies an ONNX model's failure by category, operator and cause."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from lab.case.model import Case
from lab.case.onnx import RUNNER, is_model
from lab.errors import InputError, Skipped
from lab.outcome.model import Outcome

Category = Literal[
    "unsupported operator", "import error", "compile error", "crash", "wrong result", "timeout"
]

# The start of each message with which images/lab_onnx rejects its input, and the advice to give
# for it.
_BAD_INPUT = {
    "onnxruntime rejects the model": "That is no failure of TVM. Check it with onnx.checker, or "
    "give it inputs that it accepts with --inputs or --dim.",
    "onnx cannot load the model": "Export or download it again, with its weights.",
    "The inputs do not fit": "Give an array for each input, in its shape: "
    'numpy.savez("inputs.npz", NAME=array).',
}
_CANNOT_FEED = "Lab cannot pass a value"
_NO_REFERENCE = "There is no reference"
_NO_FRONTEND = "This TVM has no ONNX front end"
_UNSUPPORTED = re.compile(r"operators are not supported for frontend ONNX: (.*)")
_WRONG = re.compile(
    r"(?:Wrong|A wrong) (?P<what>.+?) from (?P<operators>.+?)(?: together)?$", re.MULTILINE
)
_GENERIC_PYTHON_ERROR = re.compile(
    r"^(Attribute|Index|Key|Name|Recursion|UnboundLocal|ZeroDivision)Error"
    r"|object (of type|is not|cannot be)|operand type|values to unpack"
    r"|(positional|keyword) argument|^[^ ]+: [^ ]*$"
)
_CHECK = re.compile(r"Check failed: .*?( is false|\)) ?:")
# A number, a type with its width, or a name from the model.
_MODEL_SPECIFIC = re.compile(r"[\w./:-]*(\d|/|::)[\w./-]*|(?<=^Node )\S*")


def check_model_ending(case: Case, outcome: Outcome, output: str) -> None:
    """Raise InputError or Skipped if a model's run ended for a reason that is not TVM's fault."""
    message = outcome.message or ""
    if outcome.kind == "exit":
        for prefix, advice in _BAD_INPUT.items():
            if message.startswith(prefix):
                raise InputError(f"{case.name}: {message}", advice)
        if message.startswith(_NO_FRONTEND):
            raise Skipped(message, "Choose another with --frontend, or another TVM.")
        if message.startswith(_NO_REFERENCE):
            raise Skipped(message, "Give it test data, to say which is right.")
        if message.startswith(_CANNOT_FEED):
            raise Skipped(f"It compiles, but was not run. {message}")
    at_limit = outcome.kind in ("timeout", "oom")
    if at_limit and "Target:" not in output and is_model(case):
        raise Skipped(
            f"{message} That happened before the model was passed to TVM.",
            f"Raise {'--timeout' if outcome.kind == 'timeout' else '--memory'}.",
        )


def without_runner(outcome: Outcome, script: str) -> Outcome:
    """Return the outcome without the frames and statements of lab's own script for models."""
    own = (script, f"{RUNNER}/", "<frozen")
    frames = [frame for frame in outcome.frames if not (frame.file or "").startswith(own)]
    others = [without_runner(other, script) for other in outcome.others]
    return outcome.replace(frames=frames, statement=None, callers=(), others=others)


def classify(outcome: Outcome, output: str) -> dict[str, Any]:
    """Return the `category`, `operator` and `cause` fields of a result for a failed ONNX model.

    The dict is empty if the run passed or TVM did not import.
    """
    if outcome.kind == "ok" or outcome.in_tvm_import:
        return {}
    category = _category(outcome, output)
    operator = _operator(outcome, output)
    # If no operator is known to be at fault, only models with the same set of operators are assumed
    # to share a cause.
    suspects = operator or ", ".join(sorted(_operators(output)))
    return {
        "category": category,
        "operator": operator,
        "cause": cause_of(category, outcome, suspects),
    }


def needs_locating(fields: Mapping[str, Any], outcome: Outcome) -> bool:
    """Return whether running parts of the model could find the operator that `classify` did not."""
    is_error = fields.get("category") in ("import error", "compile error", "crash")
    return is_error and not fields["operator"] and outcome.kind != "oom"


def measurements(output: str) -> dict[str, float]:
    """Return the times and the largest error that a model's run printed, by their result fields."""
    labels = {"compile_seconds": "compile", "latency_seconds": "latency", "max_error": "max error"}
    found = {field: _last(f"{label}: (\\d\\S*) ", output) for field, label in labels.items()}
    return {field: float(text) for field, text in found.items() if text}


def model_note(output: str) -> str | None:
    """Return why a difference in a model's outputs was not held against TVM, if there was one."""
    return _last("Note: (.+)", output)


def _last(pattern: str, output: str) -> str | None:
    """Return the group of the last match of `pattern` at the start of a line."""
    return next(reversed(re.findall(f"^{pattern}", output, re.MULTILINE)), None)


def _category(outcome: Outcome, output: str) -> Category:
    step = _last(r"Step: (\w+)$", output)
    if outcome.kind == "timeout":
        return "timeout"
    if outcome.kind != "exception" or step == "run":
        return "crash"
    if step == "compare":
        return "wrong result"
    if _UNSUPPORTED.search(outcome.message or ""):
        return "unsupported operator"
    return "compile error" if step == "compile" else "import error"


def _operator(outcome: Outcome, output: str) -> str | None:
    """Return the operators that TVM rejected or was converting, or that the fault was traced to."""
    if found := _UNSUPPORTED.search(outcome.message or ""):
        return ", ".join(sorted(found[1].split(", ")))
    if (found := _WRONG.match(outcome.message or "")) and found["operators"] != "the model":
        return found["operators"]
    if named := _last("(?:Converting|At fault): (.+)", output):
        return named
    operators = _operators(output)
    return operators.pop() if len(operators) == 1 else None


def _operators(output: str) -> set[str]:
    """Return the model's operators as the script printed them, omitting Constant unless alone."""
    found = re.search(r"^Operators: (.+)", output, re.MULTILINE)
    operators = set(found[1].split(", ") if found else ())
    return operators - {"Constant"} or operators


def cause_of(category: Category, outcome: Outcome, operators: str) -> str:
    """Return a line that is the same for all failures of one bug, in any model and TVM version.

    A message that TVM wrote, with the C++ function that raised it, is enough to identify a bug.
    Generic Python errors, crashes and wrong values look alike for any bug, so for those the line
    also includes `operators`.
    """
    message = (outcome.message or "").strip()
    if category == "unsupported operator":
        return f"{category}: {operators}"
    if category == "wrong result":
        wrong, needs = _WRONG.match(message), _last("It needs: (.+)", message)
        what = f"the {wrong['what']}" if wrong else _generalized_message(message)
        return f"{category} in {operators}{f' with {needs}' if needs else ''}: {what}"
    own = [x for x in outcome.frames if x.in_tvm and x.named and not x.is_plumbing]
    native = own[-1].function if own and own[-1].native else None
    is_specific = (
        outcome.kind == "exception" and message and not _GENERIC_PYTHON_ERROR.search(str(outcome))
    )
    words = ": ".join(filter(None, (outcome.type or outcome.kind, _generalized_message(message))))
    where = "" if is_specific else f" in {operators}"
    return f"{category}{where}: {words}" + (f" ({native})" if native else "")


def _generalized_message(message: str) -> str:
    """Return the first sentence of an error message, without details specific to one model."""
    first, _, rest = message.partition("\n")
    check = found[0] if (found := _CHECK.match(first)) else ""
    detail = re.split(r"(?<=[a-z]{2})\. ", first.removeprefix(check))[0]
    # Code and shapes start at a bracket and continue to the end of the sentence.
    detail = re.sub(r"\S*[(\[].*", "...", detail)
    named = re.search(r"\brelax\.[\w.]+", rest) if first.endswith(":") else None
    return " ".join(
        [*_MODEL_SPECIFIC.sub("_", check + detail).split(), *([named[0]] if named else [])]
    )
