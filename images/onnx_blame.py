"""Print the operator of the first node whose output differs between TVM and onnxruntime.

This runs in a model's case folder, beside onnx_case.py. The first output of every node is made a
graph output, so the model is compiled only once.
"""

import os

import onnx
import onnx_case
import tvm


def main():
    model = onnx_case.load_model()
    inputs, _ = onnx_case.reference(model)
    nodes = [node for node in model.graph.node if node.op_type != "Constant" and node.output[0]]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in nodes)
    expected = onnx_case.evaluate(model, inputs)
    target = "cuda" if os.environ.get("LAB_DEVICE") == "gpu" else "llvm"
    module, weights = onnx_case.import_model(tvm, model, inputs)
    function = onnx_case.compile_model(tvm, module, weights, target)
    actual = onnx_case.run_model(function, model, inputs, expected)
    if len(actual) != len(expected) or onnx_case.is_random(model, inputs):
        return
    for node, from_tvm, from_reference in zip(nodes, actual, expected):
        # TVM may represent a size with a different type or rank than ONNX does, which is harmless.
        is_size = (
            from_reference.dtype == "int64"
            and from_tvm.ravel().tolist() == from_reference.ravel().tolist()
        )
        if not is_size and onnx_case.difference(from_tvm, from_reference, False):
            print("First to differ:", node.op_type)
            return


main()
