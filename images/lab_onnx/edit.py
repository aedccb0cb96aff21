"""Apply one shrinking edit to an ONNX model for `lab reduce`. This runs inside the environment.

Usage: python -m lab_onnx.edit EDIT, in a case's folder.
EDIT is JSON: `model` (its file), `own_inputs` (true if lab feeds the model, and so may change its
inputs), and at most one of `nodes` or `outputs` (the indexes to keep) and `size` ([old, new]).
If the result is a valid model, shape.json is written with its operators, outputs and axis lengths.
After an edit, edited.onnx (with inline weights) and edited.npz (the inputs) are written too.
"""

import json
import sys

import numpy as np
import onnx
from onnx import numpy_helper

from lab_onnx.inputs import fed_inputs, load_model, stored_inputs
from lab_onnx.reference import evaluate, every_value, generated
from lab_onnx.subgraph import drop_unused, keep_nodes, names_read_by, replace, value_info_for

MAX_BYTES = 256 << 20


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


def main(edit):
    model = load_model(edit["model"]) if edit["own_inputs"] else onnx.load(edit["model"])
    inputs = stored_inputs(model) if edit["own_inputs"] else None
    if inputs is None:
        inputs = generated(model, model)[0]
    else:
        evaluate(model, inputs)
    if "nodes" in edit:
        keep_nodes(model, inputs, every_value(model, inputs), edit["nodes"], edit["own_inputs"])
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
    names = [value.name for value in fed_inputs(model)]
    if is_edit:
        if model.ByteSize() > MAX_BYTES:
            sys.exit("It is too large to bring back.")
        evaluate(model, {name: inputs[name] for name in names})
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
