"""Decide whether a compiler's outputs are wrong, and trace a wrong one to the nodes at fault."""

import collections
import contextlib
import time

import numpy as np

from lab_onnx import noise, operators
from lab_onnx.attributes import what_matters
from lab_onnx.compare import difference, differences, has_fixed_tolerance
from lab_onnx.reference import ChildFailed, Example, evaluate, every_value, in_child, with_outputs
from lab_onnx.subgraph import names_read_by, part_of, smallest_failing, varying_names

_SECONDS_TO_SHRINK, _SECONDS_FOR_EVALUATOR = 60, 30
# An output beyond this share of its tolerance is wrong only if some node is beyond all of its own.
_SUSPICIOUS = 1 / 4
# `differences` has one entry for each output. `nodes` are the indexes of the nodes at fault, and
# `needs` what a single such node must have for the fault to show. `note` explains a difference that
# is not the compiler's fault, and `is_undecided` is true if nothing says what would be right.
Judgement = collections.namedtuple(
    "Judgement", "is_wrong differences nodes needs note is_undecided"
)


def measured_differences(model, example, actual):
    """Compare the outputs, measuring their spread only as far as is needed to clear them.

    Return the differences at the tolerance that raises suspicion, and at the full tolerance.
    """
    suspicious = certain = differences(actual, example.outputs, stored=example.stored)
    for count in () if has_fixed_tolerance() else (noise.FEW_SAMPLES, noise.MANY_SAMPLES):
        if any(each.kind in ("values", "shape") for each in suspicious):
            spreads = noise.of_model(model, example, count)
            narrow = [x * _SUSPICIOUS if isinstance(x, (np.ndarray, float)) else x for x in spreads]
            suspicious = differences(actual, example.outputs, narrow, example.stored)
            certain = differences(actual, example.outputs, spreads, example.stored)
    return suspicious, certain


def _any(found):
    return any(each.kind for each in found)


class Judge:
    """Judges one run of a model. `run(model, inputs)` compiles and runs any model."""

    def __init__(self, model, example, run):
        self._model, self._example, self._run = model, example, run
        self._nodes = list(model.graph.node)
        self._values = {}  # every node's outputs on onnxruntime, once they are needed
        self._notes, self._is_undecided = [], False
        # A compiler may hand these on to the next node with more digits than it returns them with.
        inexact = (node for node in self._nodes if node.op_type not in operators.EXACT)
        self._rounded = {name for node in inexact for name in node.output}

    def judge(self, actual):
        suspicious, certain = measured_differences(self._model, self._example, actual)
        if not _any(suspicious):
            return Judgement(False, certain, [], [], "", False)
        try:
            nodes = self._nodes_at_fault(actual, suspicious)
        except Exception:  # onnxruntime cannot run a model that comes with test data, for example.
            nodes = []
        if not (nodes or _any(certain)):
            return Judgement(False, certain, [], [], "", False)
        # Test data and a tolerance of the user's are the last word, whatever the nodes say.
        if nodes is None and not (self._example.stored or has_fixed_tolerance()):
            note = " ".join(self._notes[:1]) or (
                "The outputs differ, but every node is right for the values that it was given, so "
                "that is rounding, or behaviour that ONNX leaves undefined."
            )
            return Judgement(False, certain, [], [], note, self._is_undecided)
        found = certain if _any(certain) else suspicious
        if not nodes:
            nodes = self._working_nodes() if len(self._working_nodes()) == 1 else []
        needs = []
        if len(nodes) == 1 and self._values:
            with contextlib.suppress(ValueError):  # The node reads a sequence.
                alone = part_of(self._model, self._example.inputs, self._values, nodes)
                needs = what_matters(*alone, is_wrong=self._is_wrong)
        return Judgement(True, found, nodes, needs, "", False)

    def _working_nodes(self):
        return [at for at, node in enumerate(self._nodes) if node.op_type != "Constant"]

    def _nodes_at_fault(self, actual, found):
        """Return the first node that is wrong, or else the fewest that are wrong together.

        Return None if no node is at fault, and an empty list if they cannot be found.
        """
        self._values = every_value(self._model, self._example.inputs)
        seen = self._values_in_compiler(actual)
        if seen is not None:
            for at in self._working_nodes():
                if self._is_node_wrong(self._nodes[at], seen):
                    return [at]
            # Making every value an output prevents fusion, and may have hidden the fault.
            outputs = [seen.get(value.name) for value in self._model.graph.output]
            if all(map(_is_alike, outputs, actual, found)):
                return None
        everything = self._working_nodes()
        deadline = time.monotonic() + _SECONDS_TO_SHRINK
        nodes = smallest_failing(everything, self._is_part_wrong, deadline)
        if len(nodes) == 1 and seen is None and not self._references_agree_on(nodes[0]):
            return None
        return nodes if len(nodes) < len(everything) or self._is_part_wrong(nodes) else []

    def _values_in_compiler(self, actual):
        """Return every value of the graph as the compiler computes it, or None if it cannot."""
        inputs, graph = self._example.inputs, self._model.graph
        made = [name for at in self._working_nodes() for name in self._nodes[at].output]
        made = [name for name in made if isinstance(self._values.get(name), np.ndarray)]
        outputs, varying = [value.name for value in graph.output], varying_names(graph, inputs)
        # A front end may be unable to return a value that it has folded into a constant.
        for names in (made, [name for name in made if name in varying or name in outputs]):
            try:
                if set(names) <= set(outputs):
                    names, arrays = outputs, actual
                else:
                    arrays = self._run(with_outputs(self._model, names), inputs)
            except Exception:
                continue
            if len(arrays) == len(names):
                seen = dict(noise.weights_of(self._model), **self._values)
                seen.update(inputs)
                for name, array in zip(names, arrays):
                    is_output = name in outputs
                    seen[name] = array if is_output else _as_declared(array, self._values.get(name))
                return seen
        return None

    def _is_node_wrong(self, node, seen):
        """Return whether the node's outputs in `seen` are wrong for its inputs there."""
        names = [name for name in node.output if isinstance(seen.get(name), np.ndarray)]
        given = {name: seen[name] for name in names_read_by(node) if name in seen}
        runner = noise.NodeRunner(self._model, node, given)
        expected, spreads = runner(given), dict.fromkeys(names, 0.0)
        for count in (noise.FEW_SAMPLES, noise.MANY_SAMPLES, None):
            found = {x: difference(seen[x], expected[x], spreads[x]) for x in names}
            if not _any(found.values()):
                return False
            if count:
                spreads = noise.of_nodes(self._model, [node], given, names, count, self._rounded)[1]
        if self._example.stored:
            return True
        try:
            other = in_child(lambda: runner.by_evaluator(given), _SECONDS_FOR_EVALUATOR)
        except ChildFailed:  # With no second opinion, onnxruntime's stands.
            return True
        for name in (name for name in names if found[name].kind):
            second = np.asarray(other[name]).astype(expected[name].dtype)
            disputed = difference(second, expected[name], spreads[name])
            if found[name].kind == "type" or np.any(
                found[name].wrong & ~np.asarray(disputed.wrong)
            ):
                return True
            spread = None if disputed.kind == "shape" else spreads[name]
            follows_second = not difference(seen[name], second, spread).kind
            self._is_undecided |= not follows_second
            note = "onnxruntime and ONNX's reference evaluator disagree on {}. TVM agrees with {}."
            self._notes.append(
                note.format(node.op_type, "the second" if follows_second else "neither")
            )
        return False

    def _references_agree_on(self, at):
        part, inputs = part_of(self._model, self._example.inputs, self._values, [at])
        seen = dict(noise.weights_of(self._model), **self._values)
        seen.update(self._example.inputs)
        seen.update(zip((value.name for value in part.graph.output), self._run(part, inputs)))
        return self._is_node_wrong(self._nodes[at], seen)

    def _is_part_wrong(self, kept):
        return self._is_wrong(*part_of(self._model, self._example.inputs, self._values, kept))

    def _is_wrong(self, model, inputs):
        """Return whether the compiler runs this model wrongly, or None if it does not run."""
        try:
            example = Example(inputs, evaluate(model, inputs), stored=False)
            return _any(measured_differences(model, example, self._run(model, inputs))[1])
        except Exception:
            return None


def _is_alike(exposed, actual, found):
    """Return whether an output has its wrong values even when every other value is an output."""
    if not found.kind:
        return True
    if not isinstance(exposed, np.ndarray) or exposed.shape != actual.shape:
        return False
    return not np.any(difference(exposed, actual).wrong & found.wrong)


def _as_declared(array, expected):
    """Give a size the type and rank that ONNX does. Inside a model, TVM may use others."""
    is_size = isinstance(expected, np.ndarray) and expected.dtype == "int64"
    if is_size and array.dtype.kind == "i" and array.size == expected.size and expected.ndim < 2:
        return array.astype("int64").reshape(expected.shape)
    return array
