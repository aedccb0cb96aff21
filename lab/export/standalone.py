"""A model's case with a few lines of its own in place of lab's general script."""

import json
import re
from dataclasses import replace

from lab.case.model import Case, Signature
from lab.case.onnx import INPUTS_FILE, OPTIONS_FILE
from lab.result import Result
from lab.trial.reruns import Failure, WarmContainer, onnx_tool

_SCRIPT, _DATA = "standalone.py", "data.npz"
_STAGES = {"unsupported operator": "import", "import error": "import", "compile error": "compile"}
_MAX_EXAMPLES = 5


def standalone(box: WarmContainer, case: Case, result: Result) -> tuple[Case, Failure] | None:
    """The shortest script that fails as `result` did, and its run. None if no short one does."""
    assert result.outcome
    compares = result.category == "wrong result"
    output = re.search(r"^Output (\d+)", result.outcome.message or "", re.MULTILINE)
    # numpy words a mismatch in its own way, so there the line that fails is what tells.
    signature = Signature(type="AssertionError") if compares else result.observed
    wish = {
        "stage": "compare" if compares else _STAGES.get(result.category or "", "run"),
        "output": int(output[1]) if output else 0,
        "target": "cuda" if box.prepared.gpus else "llvm",
    }
    sets = {x.partition("/")[0] for x in case.files if x.startswith("test_data_set_")}
    tools = onnx_tool("onnx_export.py")
    script, tried = box.prepared.setup.variant.script, list[dict[str, bytes]]()
    for example in range(min(len(sets), _MAX_EXAMPLES) or 1):
        for inline in (True, False):
            arguments = [json.dumps(wish | {"example": example, "inline": inline})]
            made = box.run("onnx_export.py", tools, arguments=arguments, collect=[_SCRIPT, _DATA])
            files = {script if name == _SCRIPT else name: x for name, x in made.files.items()}
            if script not in files or files in tried or signature is None:
                continue
            tried.append(files)
            seen = box.failure(script, files, signature)
            if seen and (not compares or "np.testing" in (seen.outcome.statement or "")):
                kept = {name: x for name, x in case.files.items() if not _is_for_lab(name)}
                return replace(case, files=kept | files), seen
    return None


def first_wrong_operator(box: WarmContainer) -> str | None:
    run = box.run("onnx_blame.py", onnx_tool("onnx_blame.py"))
    found = re.search(r"^First to differ: (.+)", run.output, re.MULTILINE)
    return found[1] if found else None


def _is_for_lab(name: str) -> bool:
    return name in (INPUTS_FILE, OPTIONS_FILE) or name.startswith("test_data_set_")
