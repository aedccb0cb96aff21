"""Find what a faulty node must have for its fault to show, which tells its bug from others."""

import collections

import onnx

from lab_onnx.operators import attributes
from lab_onnx.reference import with_outputs


def what_matters(model, inputs, is_wrong):
    """Return the attributes and the type of input without which a model of one node is right.

    `is_wrong(model, inputs)` returns None for a model that does not run.
    """
    model = with_outputs(model, [value.name for value in model.graph.output])
    node, needs = model.graph.node[0], []
    inputs = collections.OrderedDict((name, inputs[name]) for name in node.input if name in inputs)
    other = _other_type(inputs)
    if not (node.attribute or other) or not is_wrong(model, inputs):
        return []
    # There is a second pass, since one attribute may be valid only beside another.
    for name in sorted(attributes(node)) * 2:
        smaller = _without(model, name)
        if smaller is not None and name not in needs:
            verdict = is_wrong(smaller, inputs)
            model = smaller if verdict else model
            needs += [name] if verdict is False else []
    # Sizes and axes vary from model to model, so only a mode is named with its value.
    modes = {x: y.decode() for x, y in attributes(node).items() if isinstance(y, bytes)}
    needs = ["{}={}".format(name, modes[name]) if name in modes else name for name in needs]
    is_type_needed = other and is_wrong(*_in_float32(model, inputs)) is False
    return needs + ([other] if is_type_needed else [])


def _without(model, attribute):
    """Return a copy of a model of one node without this attribute, or None if it has none."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    own = copy.graph.node[0].attribute
    for at in (at for at, each in enumerate(own) if each.name == attribute):
        del own[at]
        return copy
    return None


def _other_type(inputs):
    """Return a name for the type of a node's first input, or None if it is float32 or absent."""
    first = next(iter(inputs.values()), None)
    if first is None or first.dtype == "float32":
        return None
    return "integers" if first.dtype.kind in "iu" else first.dtype.name


def _in_float32(model, inputs):
    """Return a copy of the model and its inputs with float32 in place of the first input's type."""
    copy, old = onnx.ModelProto(), next(iter(inputs.values())).dtype
    copy.CopyFrom(model)
    for value in copy.graph.input:
        if value.name in inputs and inputs[value.name].dtype == old:
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    for tensor in copy.graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        if array.dtype == old:
            tensor.CopyFrom(onnx.numpy_helper.from_array(array.astype("float32"), tensor.name))
    return copy, {x: y.astype("float32") if y.dtype == old else y for x, y in inputs.items()}
