"""Cut a part out of an ONNX graph."""

import time

import numpy as np
import onnx
from onnx import helper, numpy_helper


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


def varying_names(graph, inputs):
    """Return the names of the values that depend on the contents of the inputs."""
    varying = set(inputs)
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and varying.intersection(names_read_by(node)):
            varying.update(node.output)
    return varying


def keep_nodes(model, inputs, values, kept, own_inputs):
    """Remove all nodes except those at the indexes `kept`.

    A removed node's output that is still needed becomes a graph input or an initializer, with the
    value that it has in `values`.
    """
    graph, varying = model.graph, varying_names(model.graph, inputs)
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


def part_of(model, inputs, values, kept):
    """Return a model of only the nodes at the indexes `kept`, and its inputs."""
    part, inputs = onnx.ModelProto(), dict(inputs)
    part.CopyFrom(model)
    keep_nodes(part, inputs, values, kept, own_inputs=True)
    for node in [] if part.graph.output else part.graph.node[-1:]:
        part.graph.output.extend([value_info_for(node.output[0], values[node.output[0]])])
    drop_unused(part.graph, own_inputs=True)
    # Before IR version 4, every weight must also be listed as an input.
    part.ir_version = max(part.ir_version, 4)
    return part, {
        value.name: inputs[value.name] for value in part.graph.input if value.name in inputs
    }


def smallest_failing(items, fails, deadline):
    """Return a sublist of `items` that still `fails`, and from which no one item can be removed.

    The search stops early, with the best so far, when time.monotonic() reaches `deadline`.
    """
    size = (len(items) + 1) // 2
    while len(items) > 1:
        start, count = 0, len(items)
        while start < len(items) > 1 and time.monotonic() < deadline:
            rest = items[:start] + items[start + size :]
            if rest and fails(rest):
                items = rest
            else:
                start += size
        if size == 1 and len(items) == count:
            break
        size = (size + 1) // 2
    return items
