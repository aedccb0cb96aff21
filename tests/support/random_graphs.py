"""Judge random graphs with onnxruntime's optimised run in place of TVM, with and without a fault.

    python random_graphs.py COUNT [FIRST_SEED]

It needs onnx, onnxruntime and images/lab_onnx, and prints its counts as JSON.
"""

import collections
import json
import sys
import warnings

import numpy as np
import onnx
import onnxruntime
from lab_onnx.judge import Judge
from lab_onnx.reference import Example, evaluate
from onnx import TensorProto, helper, numpy_helper

SHAPE = (8, 64)


class Builder:
    """Every value that a later step may read is float32, and has SHAPE."""

    def __init__(self, seed):
        self.random = np.random.RandomState(seed)
        self.nodes, self.weights, self.floats = [], [], {}

    def node(self, kind, *inputs, dtype="float32", **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        if dtype.startswith("float"):
            self.floats[name] = dtype
        return name

    def weight(self, value, dtype="float32"):
        self.weights.append(
            numpy_helper.from_array(np.array(value, dtype), f"w{len(self.weights)}")
        )
        return self.weights[-1].name

    def normal(self, *shape, dtype="float32"):
        return self.weight(self.random.standard_normal(shape) / shape[0] ** 0.5, dtype)

    def scale(self, x, _):
        return self.node("Mul", x, self.weight(10.0 ** self.random.randint(-7, 5)))

    def mask(self, x, _):
        keep = self.weight(self.random.rand(*SHAPE) < 0.8, "bool")
        masked = self.node("Where", keep, x, self.weight(self.random.choice([-1e9, -np.inf])))
        return self.node("Softmax", masked) if self.random.rand() < 0.6 else masked

    def half(self, x, _):
        x = self.node("Cast", self.node("Tanh", x), to=TensorProto.FLOAT16, dtype="float16")
        x = self.node("MatMul", x, self.normal(64, 64, dtype="float16"), dtype="float16")
        x = self.node("Add", x, self.normal(64, dtype="float16"), dtype="float16")
        x = self.node(self.random.choice(["Exp", "Sigmoid", "Relu"]), x, dtype="float16")
        return self.node("Cast", x, to=TensorProto.FLOAT)

    def cancel(self, x, _):
        large = self.weight(10.0 ** self.random.randint(1, 4))
        return self.node("Sub", self.node("Add", x, large), large)

    def centre(self, x, _):
        return self.node("Sub", x, self.node("ReduceMean", x, axes=[1]))

    def layer_norm(self, x, _):
        centred = self.centre(x, None)
        variance = self.node("ReduceMean", self.node("Pow", centred, self.weight(2)), axes=[-1])
        deviation = self.node("Sqrt", self.node("Add", variance, self.weight(1e-5)))
        scaled = self.node("Mul", self.node("Div", centred, deviation), self.normal(64))
        return self.node("Add", scaled, self.normal(64))

    def dense(self, x, _):
        x = self.node("Add", self.node("MatMul", x, self.normal(64, 64)), self.normal(64))
        return self.node("Relu", x)

    def conv(self, x, _):
        x = self.node("Reshape", x, self.weight([1, 8, 8, 8], "int64"))
        x = self.node("Conv", x, self.normal(8, 8, 3, 3), pads=[1] * 4)
        statistics = [*(self.normal(8) for _ in range(3)), self.weight(self.random.rand(8) + 0.1)]
        x = self.node("BatchNormalization", x, *statistics)
        return self.node("Reshape", x, self.weight(SHAPE, "int64"))

    def gelu(self, x, _):
        erf = self.node("Erf", self.node("Div", x, self.weight(2**0.5)))
        x = self.node("Mul", x, self.node("Add", erf, self.weight(1)))
        return self.node("Mul", x, self.weight(0.5))

    def unary(self, x, _):
        return self.node(self.random.choice(["Exp", "Sin", "Tanh", "Sigmoid", "Abs", "Floor"]), x)

    def binary(self, x, y):
        return self.node(self.random.choice(["Add", "Sub", "Mul", "Max"]), x, y)

    def select(self, x, y):
        return self.node("Where", self.node("Greater", x, y, dtype="bool"), y, x)

    def model(self):
        steps = [self.scale, self.mask, self.half, self.cancel, self.centre, self.layer_norm]
        steps += [self.dense, self.conv, self.gelu, self.unary, self.binary, self.select]
        values = ["x"]
        for _ in range(self.random.randint(3, 9)):
            step = steps[self.random.randint(len(steps))]
            values.append(step(values[-1], self.random.choice(values)))
        x, y = (
            helper.make_tensor_value_info(n, TensorProto.FLOAT, SHAPE) for n in ("x", values[-1])
        )
        graph = helper.make_graph(self.nodes, "random", [x], [y], self.weights)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def with_fault(model, name, kind, dtype):
    """A copy in which the node that makes `name` is wrong, if the model has that node."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for at, node in enumerate(copy.graph.node):
        if node.output[0] == name:
            node.output[0] = "right"
            operator, value = {"sign": ("Mul", -1), "scale": ("Mul", 1.1), "shift": ("Add", 0.1)}[
                kind
            ]
            copy.graph.initializer.append(numpy_helper.from_array(np.array(value, dtype), "fault"))
            copy.graph.node.insert(at + 1, helper.make_node(operator, ["right", "fault"], [name]))
            break
    return copy


def optimised(model, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def judge_one(seed, counts):
    builder = Builder(seed)
    model, random = builder.model(), builder.random
    inputs = {"x": random.standard_normal(SHAPE).astype("float32")}
    example = Example(inputs, evaluate(model, inputs), stored=False)
    try:
        healthy = optimised(model, inputs)
    except onnxruntime.capi.onnxruntime_pybind11_state.Fail:  # Its optimiser has bugs of its own.
        counts["refused by onnxruntime"] += 1
        return
    counts["graphs"] += 1
    counts["not bit for bit"] += not np.array_equal(healthy, example.outputs, equal_nan=True)
    if Judge(model, example, optimised).judge(healthy).is_wrong:
        counts["called wrong"] += 1
        print("called wrong:", seed, file=sys.stderr)

    # A fault reaches the output if it moves some element by more than 1% of its value.
    for name in random.permutation(sorted(builder.floats)):
        kind = random.choice(["sign", "scale", "shift"])

        def faulty(model, inputs, name=name, kind=kind):
            return optimised(with_fault(model, name, kind, builder.floats[name]), inputs)

        actual = faulty(model, inputs)
        if not np.allclose(actual, healthy, rtol=0.01, atol=0, equal_nan=True):
            judgement = Judge(model, example, faulty).judge(actual)
            is_named = [model.graph.node[at].output[0] for at in judgement.nodes] == [name]
            counts.update({"faults": 1, "found": judgement.is_wrong, "named": is_named})
            if not is_named:
                print(
                    "missed:",
                    seed,
                    name,
                    kind,
                    judgement.is_wrong,
                    judgement.nodes,
                    file=sys.stderr,
                )
            break


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count, first = map(int, [*sys.argv[1:], 0][:2])
    totals = collections.Counter({"called wrong": 0})
    while totals["graphs"] < count:
        judge_one(first + totals["graphs"] + totals["refused by onnxruntime"], totals)
    print(json.dumps({name: int(value) for name, value in totals.items()}))
