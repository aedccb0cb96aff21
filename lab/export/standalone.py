"""A model's case with a few lines of its own in place of lab's general script."""

import json
import re
from dataclasses import replace

from lab.case.model import Case, Signature
from lab.case.onnx import INPUTS_FILE, OPTIONS_FILE
from lab.result import Result
from lab.trial.attempt import Attempt
from lab.trial.harness import Invocation
from lab.trial.reruns import WarmContainer

_SCRIPT, _DATA = "standalone.py", "data.npz"
_STAGES = {"unsupported operator": "import", "import error": "import", "compile error": "compile"}
_MAX_EXAMPLES = 5


def standalone(box: WarmContainer, case: Case, result: Result) -> tuple[Case, Attempt] | None:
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
    script, tried = box.prepared.setup.variant.script, list[dict[str, bytes]]()
    for example in range(min(len(sets), _MAX_EXAMPLES) or 1):
        for inline in (True, False):
            argument = json.dumps(wish | {"example": example, "inline": inline})
            made = box.run_model_tool("onnx_export.py", argument, collect=[_SCRIPT, _DATA])
            files = {script if name == _SCRIPT else name: x for name, x in made.files.items()}
            if script not in files or files in tried or signature is None:
                continue
            tried.append(files)
            seen = box.reproduction(Invocation((), files, signature=signature))
            if seen and (not compares or "np.testing" in (seen.outcome.statement or "")):
                kept = {name: x for name, x in case.files.items() if not _is_for_lab(name)}
                return replace(case, spec=case.spec.replace(model=None), files=kept | files), seen
    return None


def _is_for_lab(name: str) -> bool:
    return name in (INPUTS_FILE, OPTIONS_FILE) or name.startswith("test_data_set_")
