"""Run the model in the working folder on TVM, print what it took, and raise if it is wrong.

Lab reads the lines that this prints. See lab/outcome/onnx.py.
"""

import os
import sys
import time
import traceback
import warnings

import numpy as np

from lab_onnx import compiler
from lab_onnx.compare import differences
from lab_onnx.inputs import load_model, stop
from lab_onnx.reference import examples, in_child

RANDOM_OPERATORS = ("Random", "Bernoulli", "Multinomial")
# A model is run again, for its latency, until that has taken this share of its compile time.
_SHARE_FOR_TIMING, _MOST_RUNS = 0.03, 100
_SECONDS_FOR_A_PART = 300


def main():
    sys.excepthook = print_without_own_frames
    model = load_model()
    wanted = examples(model)
    print("Operators:", ", ".join(sorted({node.op_type for node in model.graph.node})))
    print("Target:", compiler.TARGET)

    import tvm

    built_for, largest = None, 0.0
    for example in wanted:
        inputs = example.inputs
        shapes = {name: getattr(array, "shape", None) for name, array in inputs.items()}
        if shapes != built_for:
            function, seconds = timed_compile(tvm, model, inputs)
            built_for = shapes
        compiler.require_passable(list(inputs.values()) + compiler.flattened(example.outputs))
        print("Step: run")
        actual = timed_run(lambda: compiler.run_model(function, model, inputs), seconds)  # noqa: B023
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            largest = compare(model, example, actual, largest)


def timed_compile(tvm, model, inputs):
    print("Step: import")
    frontend = compiler.frontend_of(tvm)
    __import__("tvm.relay" if frontend == "relay" else "tvm.relax.frontend.onnx")
    started = time.perf_counter()
    module, weights = compiler.import_model(tvm, model, inputs)
    print("Step: compile")
    function = compiler.compile_model(tvm, module, weights, compiler.TARGET)
    seconds = time.perf_counter() - started
    print("compile: {:.6f} s".format(seconds))
    return function, seconds


def timed_run(run, compile_seconds):
    """Return the outputs of the first run, and print the median time of the runs after it."""
    times, outputs = [], None
    while len(times) < _MOST_RUNS and sum(times) <= _SHARE_FOR_TIMING * compile_seconds:
        started = time.perf_counter()
        made = run()
        times.append(time.perf_counter() - started)
        outputs = made if outputs is None else outputs
    print("latency: {:.9f} s".format(np.median(times[1:] or times)))
    return outputs


def is_random(model, inputs):
    """Return whether the model has an operator whose output is random.

    Dropout is random only when an input turns its training mode on.
    """
    return any(
        node.op_type.startswith(RANDOM_OPERATORS)
        or (node.op_type == "Dropout" and any(inputs.get(name) for name in node.input[2:]))
        for node in model.graph.node
    )


def compare(model, example, actual, largest):
    """Raise AssertionError if TVM's `actual` arrays are wrong. Return the largest error so far."""
    print("Step: compare")
    pairs = zip(model.graph.output, example.outputs)
    named = [(value.name, x) for value, output in pairs for x in compiler.flattened([output])]
    expected = [array for _, array in named]
    if len(actual) != len(expected):
        words = "A wrong number of outputs from the model\n{} in place of {}"
        raise AssertionError(words.format(len(actual), len(expected)))
    is_plain = all(isinstance(output, np.ndarray) for output in example.outputs)
    spreads = [np.inf if is_random(model, example.inputs) else 0.0 if is_plain else None]
    found = differences(actual, expected, spreads * len(actual), example.stored)
    nodes, needs = [], []
    if any(each.kind for each in found) and spreads == [0.0]:
        from lab_onnx.judge import Judge

        judgement = Judge(model, example, run_apart).judge(actual)
        if judgement.is_undecided:
            raise stop("There is no reference: " + judgement.note)
        if judgement.note:
            print("Note:", judgement.note)
            return largest
        found, nodes, needs = judgement.differences, judgement.nodes, judgement.needs
    largest = max([largest] + [each.ratio for each in found])
    print("max error: {:.3g} times what is allowed".format(largest))
    for index, each in enumerate(found):
        if each.kind:
            whose = "the test data" if example.stored else "onnxruntime"
            for source, array in (("TVM", actual[index]), (whose, expected[index])):
                print(
                    "Output {} from {}: {} {}\n{}".format(
                        index, source, array.dtype, array.shape, array
                    )
                )
            where = "Output {} ({!r}): {}".format(index, named[index][0], each.words)
            raise AssertionError(
                describe([model.graph.node[x] for x in nodes], each.kind, where, needs)
            )
    return largest


def describe(nodes, kind, where, needs):
    """Return the message for a wrong result. Its first line must stay as a model is reduced."""
    kinds = ", ".join(sorted({node.op_type for node in nodes})) or "the model"
    what = "Wrong values" if kind == "values" else "A wrong " + kind
    lines = ["{} from {}{}".format(what, kinds, " together" * (len(nodes) > 1)), where]
    if nodes:
        made = ", ".join(repr(node.output[0]) for node in nodes[:8])
        lines.append(
            "It starts in the node{} that make{} {}".format(
                *(("s", "") if nodes[1:] else ("", "s")), made
            )
        )
    return "\n".join(lines + ["It needs: " + ", ".join(needs)] * bool(needs))


def run_apart(model, inputs):
    """Run a part of the model on TVM, silently, and where possible in a process of its own."""

    def silently():
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        return compiler.run_on_tvm(model, inputs)

    if compiler.can_fork():
        return in_child(silently, _SECONDS_FOR_A_PART)
    return compiler.run_on_tvm(model, inputs)


def print_without_own_frames(kind, error, trace):
    """Print a traceback that starts where TVM's code does, since lab's own is of no interest."""
    own, start = os.path.dirname(os.path.abspath(__file__)), None
    while trace:
        if os.path.abspath(trace.tb_frame.f_code.co_filename).startswith(own):
            start = trace.tb_next
        trace = trace.tb_next
    traceback.print_exception(kind, error.with_traceback(start), start)
