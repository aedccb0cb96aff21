"""Measure how far each element of a model's output can move through rounding alone.

The model is run node by node on onnxruntime, several times over. In each sample, every value that
an implementation may round differently is moved by about a rounding step of its own type, at
random. The spread of an element is the farthest that it moves in any sample. So cancellation and
narrow types on the way widen it, and the size of other elements does not.
"""

import itertools

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lab_onnx import operators
from lab_onnx.reference import session_for
from lab_onnx.subgraph import names_read_by, value_info_for

# A few samples clear nearly every healthy model. Many are taken before one is called wrong, since
# a value near a threshold, as of ArgMax or Floor, crosses it only in some.
FEW_SAMPLES, MANY_SAMPLES = 3, 24
# The relative size of a move. The wide types get several steps, which their libraries' functions
# may be off by. The narrow ones have none to spare.
STEP = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-20, "float64": 2.0**-46}
_LARGEST_MOVE = 0.05
_MOST_BYTES_AT_ONCE = 1 << 30
# The spread of an output whose very shape depends on rounding.
ANYTHING = "anything"


class NodeRunner:
    """Runs one node of a model on given values, on onnxruntime or on ONNX's reference evaluator."""

    def __init__(self, model, node, values):
        self.node = node
        self._reads = sorted(set(names_read_by(node)).intersection(values))
        self._writes = [name for name in node.output if name]
        graph = helper.make_graph(
            [node],
            "node",
            [_declaration(name, values[name]) for name in self._reads],
            [onnx.ValueInfoProto(name=name) for name in self._writes],
        )
        self._model = helper.make_model(graph, opset_imports=model.opset_import)
        self._model.ir_version = model.ir_version
        if getattr(model, "functions", None):
            self._model.functions.extend(model.functions)
        self._engine = None

    def __call__(self, values):
        """Return the node's outputs by name, from onnxruntime if that has the operator."""
        if self._engine is None:
            try:
                self._engine = session_for(self._model)
                return self._run(self._engine, values)
            except Exception:
                self._engine = self._evaluator()
        return self._run(self._engine, values)

    def by_evaluator(self, values):
        """Return the node's outputs by name, from ONNX's own reference evaluator."""
        return self._run(self._evaluator(), values)

    def _evaluator(self):
        from onnx.reference import ReferenceEvaluator

        return ReferenceEvaluator(self._model)

    def _run(self, engine, values):
        outputs = engine.run(None, {name: values[name] for name in self._reads})
        return {
            name: np.asarray(value) if isinstance(value, np.generic) else value
            for name, value in zip(self._writes, outputs)
        }


def _declaration(name, value):
    """Declare a tensor or a sequence of tensors with its element type, and with any shape."""
    is_sequence = isinstance(value, list)
    element = value_info_for(name, value[0] if is_sequence else value).type.tensor_type.elem_type
    make = helper.make_tensor_sequence_value_info if is_sequence else helper.make_tensor_value_info
    return make(name, element, None)


def weights_of(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def of_model(model, example, count):
    """Return the spread of each of the model's outputs, or None for each if it cannot be had."""
    names = [value.name for value in model.graph.output]
    try:
        given = weights_of(model)
        given.update(example.inputs)
        base, spreads = of_nodes(model, model.graph.node, given, names, count)
    except Exception:
        return [None] * len(names)
    for name, expected in zip(names, example.outputs):
        # Run whole, onnxruntime keeps float16 in float32 between some nodes. Test data may be
        # written with few digits. Neither excuses a large difference in test data.
        moved = _distance(base[name], expected)
        if example.stored and moved is not ANYTHING and moved is not None:
            moved = np.where(moved <= 1e-4, moved / 4, 0)
        if not (example.stored and moved is ANYTHING):
            spreads[name] = _wider(spreads[name], moved)
    return [spreads[name] for name in names]


def of_nodes(model, nodes, given, wanted, count, rounded=()):
    """Run `nodes` on the values `given`. Return the `wanted` values by name, and their spreads.

    `rounded` names those of the given values that are themselves the result of rounding.
    """
    random, runners = np.random.RandomState(count), {}
    last_use = {name: at for at, node in enumerate(nodes) for name in names_read_by(node)}
    spreads, taken, at_once = {}, 0, min(count, FEW_SAMPLES)
    while taken < count:
        base, samples = dict(given), [dict(given) for _ in range(at_once)]
        for values, name in itertools.product(samples, sorted(set(rounded).intersection(given))):
            values[name] = given[name] if _is_whole(given[name]) else _moved(given[name], 1, random)
        peak = 1
        for at, node in enumerate(nodes):
            if at not in runners:
                runners[at] = NodeRunner(model, node, base)
            base.update(runners[at](base))
            samples = [x for x in samples if _run_moved(runners[at], x, base, random)]
            peak = max(peak, sum(getattr(base[x], "nbytes", 0) for x in node.output if x))
            for name in set(names_read_by(node)).difference(wanted):
                for values in [base] + samples if last_use[name] == at else ():
                    values.pop(name, None)
        for name in wanted:
            spreads.setdefault(name, _distance(base[name], base[name]))
            for values in samples:
                spreads[name] = _wider(spreads[name], _distance(base[name], values[name]))
        taken += at_once
        at_once = max(1, min(count - taken, _MOST_BYTES_AT_ONCE // (4 * peak)))
    return {name: base[name] for name in wanted}, spreads


def _run_moved(runner, values, base, random):
    """Run a node in one sample, moving what it may round. Return False if the sample is lost."""
    node, kind = runner.node, runner.node.op_type
    inputs, first = [base.get(name) for name in node.input], base.get(node.output[0])
    if kind in operators.EXACT and all(values.get(x) is base.get(x) for x in names_read_by(node)):
        values.update((name, base[name]) for name in node.output if name)
        return True
    scale = 1
    if kind not in operators.EXACT and isinstance(first, np.ndarray):
        # The errors of a long sum add up like a random walk.
        scale = max(1, operators.terms_summed(node, inputs, first) ** 0.5 / 4)
    moved = {x: _moved(values[x], scale, random) for x in operators.data_inputs(node) if x}
    try:
        outputs = runner(dict(values, **moved))
    except Exception:  # A moved value has become a size or an index that does not fit.
        return False
    for name, value in outputs.items():
        is_rounded = kind not in operators.EXACT and isinstance(value, np.ndarray)
        if is_rounded and not (kind in operators.ROUNDED_ONCE and _is_exact(node, inputs, value)):
            wider = scale * operators.cancellation(node, inputs)
            value = _moved(value, wider, random, kind in operators.ERROR_NEAR_ONE)
        values[name] = value
    output = values[node.output[0]] if node.output[0] else None
    undefined = operators.undefined_elements(node, [values.get(x) for x in node.input], output)
    if np.any(undefined):
        limits = np.iinfo(output.dtype) if output.dtype.kind in "iu" else np.finfo(output.dtype)
        garbage = random.choice(
            np.array([limits.min, limits.max, 0, 1], output.dtype), output.shape
        )
        values[node.output[0]] = np.where(undefined, garbage, output)
    return True


def _is_exact(node, inputs, output):
    """Return whether a result was not rounded: it is small whole numbers, or only made wider."""
    is_cast = node.op_type in ("Cast", "CastLike")
    is_wider = is_cast and STEP.get(inputs[0].dtype.name, 0) >= STEP.get(output.dtype.name, 0)
    return is_wider or _is_whole(output)


def _is_whole(value):
    """Return whether a value has no floats but small whole numbers, such as sizes."""
    step = STEP.get(value.dtype.name) if isinstance(value, np.ndarray) else None
    if step is None:
        return True
    wide = value.astype("float64")
    return bool(np.all((wide == np.round(wide)) & (np.abs(wide) * step < 1 / 16)))


def _moved(value, scale, random, near_one=False):
    """Return an array of floats with each element moved up or down. Others are left alone."""
    step = STEP.get(value.dtype.name) if isinstance(value, np.ndarray) else None
    if step is None:
        return value
    wide = value.astype("float64")
    size = np.abs(wide) + near_one
    if value.dtype.name == "float16":  # Below this, its steps get no smaller.
        size = np.maximum(size, np.finfo("float16").tiny)
    shares = random.uniform(-1, 1, value.shape)
    moves = (shares + np.sign(shares)) / 2 * min(step * scale, _LARGEST_MOVE) * size
    return np.asarray(np.where(np.isfinite(wide), wide + moves, wide)).astype(value.dtype)


def _distance(one, other):
    """Return how far apart two arrays' elements are, with infinity where any value is possible."""
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)):
        return None
    if one.shape != other.shape:
        return ANYTHING
    if one.dtype.name not in STEP:
        return np.where((one != other) & (one == one), np.inf, 0)
    one, other = one.astype("float64"), other.astype("float64")
    distance = np.where(np.isnan(one) | np.isnan(other), np.inf, np.abs(one - other))
    return np.where((one == other) | (np.isnan(one) & np.isnan(other)), 0, distance)


def _wider(one, other):
    if one is None or other is None:
        return None
    return ANYTHING if one is ANYTHING or other is ANYTHING else np.maximum(one, other)
