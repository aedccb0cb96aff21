"""Finds the data files that a script reads, by inspecting its source code."""

import ast
import re
from collections.abc import Collection

from lab.python_source import parse

_DATA_FILE = re.compile(
    r"[^\n*{}%]+\.(?:onnx|pkl|pickle|npy|npz|pt|pth|pb|h5|tflite|json|params|bin|safetensors"
    r"|jpe?g|png|txt|csv|log|so|tar|yaml|keras)"
)
_READER = re.compile(r"load|open|read|from_?file|InferenceSession", re.I)
_WRITER = re.compile(r"save|export|dump|write|tofile|log_to|RecordToFile|relpath", re.I)


def missing_files(source: str, present: Collection[str]) -> dict[str, int]:
    """Return the files that a script reads but does not write, and that are not in `present`.

    Each file name maps to the number of the first script line that reads it.
    """
    tree = parse(source)
    if tree is None:
        return {}
    nodes = list(ast.walk(tree))
    constants = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    read: dict[str, int] = {}
    written = set()
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        arguments = [constants.get(x.id, x) if isinstance(x, ast.Name) else x for x in arguments]
        texts = [
            x.value for x in arguments if isinstance(x, ast.Constant) and isinstance(x.value, str)
        ]
        function = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        writes = _WRITER.search(function) or any(re.fullmatch(r"[wax][bt+]*", x) for x in texts)
        for name in (text for text in texts if _DATA_FILE.fullmatch(text) and "://" not in text):
            if writes:
                written.add(name)
            elif _READER.search(function):
                read[name] = min(call.lineno, read.get(name, call.lineno))
    return {
        name: line
        for name, line in sorted(read.items(), key=lambda item: item[1])
        if name not in written and name.removeprefix("./") not in present
    }
