"""Replace lab's general ONNX runner in a model's case with a short script for that one model."""

import json
import re
from dataclasses import replace

from lab.case.model import Case, Signature
from lab.case.onnx import INPUTS_FILE, OPTIONS_FILE, RUNNER
from lab.result import Result
from lab.trial.attempt import Attempt
from lab.trial.harness import Invocation
from lab.trial.reruns import WarmContainer

_SCRIPT, _DATA = "standalone.py", "data.npz"
_STAGES = {"unsupported operator": "import", "import error": "import", "compile error": "compile"}
_MAX_EXAMPLES = 5


def standalone_case(
    container: WarmContainer, case: Case, result: Result
) -> tuple[Case, Attempt] | None:
    """Return the case with the shortest generated script that fails as `result` did.

    The script's failing run is returned too. Return None if no generated script reproduces the
    failure.
    """
    assert result.outcome
    compares = result.category == "wrong result"
    output = re.search(r"^Output (\d+)", result.outcome.message or "", re.MULTILINE)
    # numpy has its own message for a mismatch, so a wrong result is recognised by the failing line.
    signature = Signature(type="AssertionError") if compares else result.observed
    request = {
        "stage": "compare" if compares else _STAGES.get(result.category or "", "run"),
        "output": int(output[1]) if output else 0,
        "target": "cuda" if container.prepared.gpus else "llvm",
    }
    sets = {x.partition("/")[0] for x in case.files if x.startswith("test_data_set_")}
    script, tried = container.prepared.setup.variant.script, list[dict[str, bytes]]()
    for example in range(min(len(sets), _MAX_EXAMPLES) or 1):
        for inline in (True, False):
            argument = json.dumps(request | {"example": example, "inline": inline})
            made = container.run_model_tool("export", argument, collect=[_SCRIPT, _DATA])
            files = {script if name == _SCRIPT else name: x for name, x in made.files.items()}
            if script not in files or files in tried or signature is None:
                continue
            tried.append(files)
            failing_run = container.reproduction(Invocation((), files, signature=signature))
            if failing_run and (
                not compares or "np.testing" in (failing_run.outcome.statement or "")
            ):
                kept = {name: x for name, x in case.files.items() if not _is_runner_input(name)}
                return replace(
                    case, spec=case.spec.replace(model=None), files=kept | files
                ), failing_run
    return None


def _is_runner_input(name: str) -> bool:
    """Return whether a file of the case is read only by lab's general ONNX runner."""
    return name in (INPUTS_FILE, OPTIONS_FILE) or name.startswith(("test_data_set_", f"{RUNNER}/"))
