"""Get a model's expected outputs from its test data or from onnxruntime."""

import collections
import os
import pickle
import signal

import numpy as np
import onnx

from lab_onnx.inputs import (
    ATTEMPTS,
    FLOAT_RANGES,
    INPUTS,
    MODEL,
    declared,
    fed_inputs,
    seeded,
    stop,
    stored_inputs,
    test_data,
)

# These operators give NaN, or a result that ONNX leaves undefined, for some ordinary numbers.
PARTIAL = {"Acos", "Acosh", "Asin", "Atanh", "Log", "Pow", "ReduceLogSum", "Sqrt", "Cast"}
PARTIAL |= {"BatchNormalization"}
# `stored` is true if the outputs are a test data set's own.
Example = collections.namedtuple("Example", "inputs outputs stored")


class ChildFailed(Exception):
    """A function that ran in a child process raised an error, crashed or took too long."""


def in_child(function, seconds=0):
    """Call `function` in a forked process and return its result, so that a crash ends only that.

    Raise ChildFailed, with the error's class and message or with the signal's name, if it fails.
    """
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(seconds)
            try:
                answer = None, function()
            except BaseException as error:
                answer = (type(error).__name__, str(error)), None
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(answer, pipe, protocol=4)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        data = pipe.read()
    status = os.waitpid(child, 0)[1]
    if status or not data:
        raise ChildFailed("signal {}".format(os.WTERMSIG(status)), "it crashed")
    error, result = pickle.loads(data)
    if error:
        raise ChildFailed(*error)
    return result


def session_for(model):
    """Load a model into onnxruntime. A model larger than 2 GB must be given as a path."""
    import onnxruntime

    class Session(onnxruntime.InferenceSession):
        def run(self, _, inputs):
            return list(map(_with_declared_type, super().run(None, inputs), self.get_outputs()))

    options = onnxruntime.SessionOptions()
    # The reference is the operators as specified, not onnxruntime's own rewrites of them.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    source = model if isinstance(model, str) else _without_side_effects(model).SerializeToString()
    return Session(source, options, providers=["CPUExecutionProvider"])


def _overwrites_inputs(node):
    """onnxruntime writes a training BatchNormalization's new statistics over the old ones."""
    return node.op_type == "BatchNormalization" and len(node.output) > 1


def _without_side_effects(model):
    """Return the model, with private copies of the values that onnxruntime would overwrite."""
    if not any(map(_overwrites_inputs, model.graph.node)):
        return model
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.node[:]
    for number, node in enumerate(model.graph.node):
        inputs = list(node.input)
        for at in (3, 4) if _overwrites_inputs(node) else ():
            for step in (1, 2):  # An Identity would share its input's memory.
                name = "lab_copy_{}_{}_{}".format(number, at, step)
                copy.graph.node.append(onnx.helper.make_node("Neg", [inputs[at]], [name]))
                inputs[at] = name
        copy.graph.node.append(node)
        copy.graph.node[-1].input[:] = inputs
    return copy


def _with_declared_type(value, declaration):
    """Return an output as its own type. onnxruntime gives the bits of a float8 as a uint8."""
    if not declaration.type.startswith("tensor(float8"):
        return value
    element = getattr(onnx.TensorProto, declaration.type[len("tensor(") : -1].upper())
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element))
    return value.view(dtype) if dtype.itemsize == value.itemsize else value


def evaluate(model, inputs):
    """Run the model on onnxruntime and return its outputs."""
    return session_for(model).run(None, inputs)


def with_outputs(model, names):
    """Return a copy of the model whose outputs are the values with these names."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.output[:]
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return copy


def every_value(model, inputs):
    """Run the model on onnxruntime, and return every node's outputs by name."""
    names = [name for node in model.graph.node for name in node.output if name]
    return dict(zip(names, evaluate(with_outputs(model, names), inputs)))


def generated(model, source):
    """Return seeded inputs that onnxruntime accepts for `source`, and its outputs for them."""
    values, session, errors = fed_inputs(model), session_for(source), []
    for attempt in ATTEMPTS:
        inputs = {value.name: seeded(value, *attempt) for value in values}
        try:
            outputs = session.run(None, inputs)
        except Exception as error:
            errors.append(error)
            continue
        try:
            valid = _within_domains(model, inputs, attempt)
            return (inputs, outputs) if valid is inputs else (valid, session.run(None, valid))
        except Exception:  # The first inputs still serve.
            return inputs, outputs
    raise errors[0]


def _within_domains(model, inputs, attempt):
    """Return `inputs`, or else others that put fewer values outside an operator's domain."""
    nodes = [node for node in model.graph.node if node.op_type in PARTIAL]
    if not nodes or not any(array.dtype.kind == "f" for array in inputs.values()):
        return inputs
    from lab_onnx.operators import undefined_elements

    names = sorted({name for node in nodes for name in (node.input[0], node.output[0])})
    names = [name for name in names if name not in inputs]
    session = session_for(with_outputs(model, names))

    def invalid_count(given):
        values = dict(given)
        values.update(zip(names, session.run(None, given)))
        pairs = [(node, values[node.input[0]], values[node.output[0]]) for node in nodes]
        count = sum(np.sum(undefined_elements(node, [x], y)) for node, x, y in pairs)
        return count + sum(np.isnan(y).sum() for _, _, y in pairs if y.dtype.kind == "f")

    best, fewest = inputs, invalid_count(inputs)
    for floats in FLOAT_RANGES if fewest else ():
        other = {x.name: seeded(x, *attempt, floats=floats) for x in fed_inputs(model)}
        count = invalid_count(other)
        if count < fewest:
            best, fewest = other, count
    return best


def examples(model):
    """Return each set of inputs to run the model on, with the outputs that are expected.

    onnxruntime runs in a child process, so that its crash is not mistaken for a crash of TVM.
    """

    def checked(function):
        import onnxruntime  # noqa: F401  If it is missing, that is not the model's fault.

        try:
            return Example(*in_child(function), stored=False)
        except ChildFailed as failure:
            reason = failure.args[1] or failure.args[0]
            raise stop("onnxruntime rejects the model: " + reason) from None

    source = model if any(map(_overwrites_inputs, model.graph.node)) else MODEL

    def computed(inputs):
        return checked(lambda: (inputs, evaluate(source, inputs)))

    if os.path.exists(INPUTS):
        return [computed(stored_inputs(model))]
    found = [
        computed(inputs) if outputs is None else Example(inputs, outputs, stored=True)
        for inputs, outputs in test_data(model)
    ]
    for value in [] if found else fed_inputs(model):
        declared(value)  # This refuses an input that is not a tensor.
    return found or [checked(lambda: generated(model, source))]
