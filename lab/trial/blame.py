"""Finds the operator of an ONNX model that gives a wrong result."""

import re

from lab.trial.reruns import WarmContainer


def first_wrong_operator(container: WarmContainer) -> str | None:
    """Return the first operator whose output differs from onnxruntime's, or None if unknown."""
    run = container.run_model_tool("onnx_blame.py")
    found = re.search(r"^First to differ: (.+)", run.output, re.MULTILINE)
    return found[1] if found else None
