"""Apply one shrinking edit to an ONNX model for `lab reduce`. This runs inside the environment.

Usage: onnx_edit.py EDIT, in a case's folder with onnx_case.py.
EDIT is JSON: `model` (its file), `own_inputs` (true if lab feeds the model, and so may change its
inputs), and at most one of `nodes` or `outputs` (the indexes to keep) and `size` ([old, new]).
If the result is a valid model, shape.json is written with its operators, outputs and axis lengths.
After an edit, edited.onnx (with inline weights) and edited.npz (the inputs) are written too.
"""

import json
import sys

import numpy as np
import onnx
import onnx_case
from onnx import helper, numpy_helper

MAX_BYTES = 256 << 20


def names_read_by(node):
    """Return the names of the values that a node reads, including those that its subgraphs read."""
    names = [name for name in node.input if name]
    for attribute in node.attribute:
        for graph in [attribute.g] + list(attribute.graphs):
            names += [name for inner in graph.node for name in names_read_by(inner)]
            names += [value.name for value in graph.output]
    return names


def replace(field, items):
    """Replace the contents of a repeated protobuf field with `items`."""
    items = list(items)
    del field[:]
    field.extend(items)


def value_info_for(name, array):
    """Return the ValueInfoProto of a tensor called `name` with the type and shape of `array`."""
    if not isinstance(array, np.ndarray):
        raise ValueError("{} is not a tensor".format(name))
    element = numpy_helper.from_array(np.zeros(0, array.dtype)).data_type
    return helper.make_tensor_value_info(name, element, array.shape)


def every_value(model, inputs):
    """Run the model on onnxruntime, and return every node's outputs by name."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output if name]
    replace(probe.graph.output, [onnx.ValueInfoProto(name=name) for name in names])
    return dict(zip(names, onnx_case.evaluate(probe, inputs)))


def keep_nodes(model, inputs, kept, own_inputs):
    """Remove all nodes except those at the indexes `kept`.

    A removed node's output that is still needed becomes a graph input or an initializer, with the
    value that it had before.
    """
    graph, values = model.graph, every_value(model, inputs)
    varying = set(inputs)
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and varying.intersection(names_read_by(node)):
            varying.update(node.output)
    nodes = [graph.node[index] for index in kept]
    produced = [name for node in nodes for name in node.output if name]
    consumed = {name for node in nodes for name in names_read_by(node)}
    was_consumed = {name for node in graph.node for name in names_read_by(node)}
    for name in sorted(consumed.intersection(values).difference(produced)):
        if own_inputs and name in varying:
            graph.input.extend([value_info_for(name, values[name])])
            inputs[name] = values[name]
        else:
            graph.initializer.extend([numpy_helper.from_array(values[name], name)])
    outputs = [value for value in graph.output if value.name in produced]
    unconsumed = (was_consumed - consumed).difference(value.name for value in outputs)
    replace(
        graph.output, outputs + [value_info_for(x, values[x]) for x in produced if x in unconsumed]
    )
    replace(graph.node, nodes)


def keep_outputs(graph, kept):
    """Keep only the graph outputs at the indexes `kept`, and the nodes that compute them."""
    replace(graph.output, [graph.output[index] for index in kept])
    needed, nodes = {value.name for value in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(names_read_by(node))
            nodes.append(node)
    replace(graph.node, reversed(nodes))


def resize(model, inputs, old, new):
    """Shorten every axis of length `old` to `new`, in inputs, weights and shape constants."""

    def cut(array):
        return np.array(array[tuple(slice(new if n == old else n) for n in array.shape)])

    graph = model.graph
    shapes = {n.input[1] for n in graph.node if n.op_type in ("Reshape", "Expand") and n.input[1:]}
    for tensor in graph.initializer:
        array = numpy_helper.to_array(tensor)
        array = np.where(array == old, new, array) if tensor.name in shapes else cut(array)
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    for value in graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_value == old:
                dim.dim_value = new
    inputs.update({name: cut(array) for name, array in inputs.items()})
    del graph.value_info[:]
    values = dict(inputs, **every_value(model, inputs))
    replace(
        graph.output, [value_info_for(value.name, values[value.name]) for value in graph.output]
    )


def drop_unused(graph, own_inputs):
    """Remove the initializers, inputs and type annotations that nothing in the graph uses."""
    used = {name for node in graph.node for name in names_read_by(node)}
    used.update(value.name for value in graph.output)
    unused_weights = {tensor.name for tensor in graph.initializer} - used
    replace(graph.initializer, [tensor for tensor in graph.initializer if tensor.name in used])
    # A reporter's own script feeds every input by name, so in that case unused inputs must stay.
    inputs = [value for value in graph.input if value.name not in unused_weights]
    replace(graph.input, [value for value in inputs if value.name in used or not own_inputs])
    produced = {name for node in graph.node for name in node.output}
    replace(graph.value_info, [value for value in graph.value_info if value.name in produced])


def main(edit):
    onnx_case.MODEL = edit["model"]
    model = onnx_case.load_model() if edit["own_inputs"] else onnx.load(edit["model"])
    inputs, _ = onnx_case.reference(model, stored=edit["own_inputs"])
    if "nodes" in edit:
        keep_nodes(model, inputs, edit["nodes"], edit["own_inputs"])
    elif "outputs" in edit:
        keep_outputs(model.graph, edit["outputs"])
    elif "size" in edit:
        resize(model, inputs, *edit["size"])
    is_edit = len(edit) > 2
    if is_edit:
        drop_unused(model.graph, edit["own_inputs"])
        if model.ir_version < 4:
            # Before IR version 4, every weight must also be listed as an input.
            model.ir_version = 4
        onnx.checker.check_model(model)
    names = [value.name for value in onnx_case.fed_inputs(model)]
    if is_edit:
        if model.ByteSize() > MAX_BYTES:
            sys.exit("It is too large to bring back.")
        onnx_case.evaluate(model, {name: inputs[name] for name in names})
        onnx.save(model, "edited.onnx")
        if edit["own_inputs"]:
            np.savez("edited.npz", *[inputs[name] for name in names])
    sizes = {size for name in names for size in inputs[name].shape}
    sizes.update(size for tensor in model.graph.initializer for size in tensor.dims)
    shape = {
        "operators": [node.op_type for node in model.graph.node],
        "outputs": len(model.graph.output),
        "sizes": sorted(sizes, reverse=True),
    }
    with open("shape.json", "w") as file:
        json.dump(shape, file)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
