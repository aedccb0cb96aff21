"""Print the operators of the fewest nodes on which TVM fails as it does on the whole model.

Usage: python -m lab_onnx.locate, in a model's case folder. It is for errors and crashes that name
no operator.
"""

import re
import time

from lab_onnx import compiler
from lab_onnx.check import run_apart
from lab_onnx.inputs import load_model
from lab_onnx.reference import ChildFailed, every_value, examples
from lab_onnx.subgraph import part_of, smallest_failing

_SECONDS = 20


def failure_of(model, inputs):
    """Return the class of TVM's error and its first words, without numbers, or None."""
    try:
        run_apart(model, inputs)
    except ChildFailed as failure:
        return failure.args[0], re.sub(r"\S*\d\S*", "", failure.args[1].strip()).split()[:6]
    return None


def main():
    deadline, model = time.monotonic() + _SECONDS, load_model()
    inputs = examples(model)[0].inputs
    if not compiler.can_fork():
        return
    __import__("tvm.relax.frontend.onnx")
    values, wanted = every_value(model, inputs), failure_of(model, inputs)
    nodes = [at for at, node in enumerate(model.graph.node) if node.op_type != "Constant"]

    def fails(kept):
        try:
            return failure_of(*part_of(model, inputs, values, kept)) == wanted
        except ValueError:  # The cut goes through a sequence.
            return False

    kept = smallest_failing(nodes, fails, deadline) if wanted else []
    if kept and time.monotonic() < deadline:
        print("At fault:", ", ".join(sorted({model.graph.node[at].op_type for at in kept})))


if __name__ == "__main__":
    main()
