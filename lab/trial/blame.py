"""Which operator of a model gives a wrong result."""

import re

from lab.trial.reruns import WarmContainer


def first_wrong_operator(box: WarmContainer) -> str | None:
    run = box.run_model_tool("onnx_blame.py")
    found = re.search(r"^First to differ: (.+)", run.output, re.MULTILINE)
    return found[1] if found else None
