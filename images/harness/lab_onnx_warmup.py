"""Warms up ONNX and TVM once in a harness that will fork a process for each of many models.

The imports are those of images/lab_onnx, in the same order. ONNX, TVM and LLVM each fill their
registries on first use, so a small model is compiled too. The model is not run, because threads do
not survive a fork. onnxruntime is not imported for the same reason: a forked process would wait at
exit for onnxruntime's thread.
"""

import contextlib
import gc
import importlib
import os

_, onnx, tvm = map(importlib.import_module, ("numpy", "onnx", "tvm"))


def compile_tiny_model():
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Add", "xx", "y")], "g", [x], [y])
    module = importlib.import_module("tvm.relax.frontend.onnx").from_onnx(
        onnx.helper.make_model(graph)
    )
    built = tvm.compile(tvm.relax.transform.DecomposeOpsForInference()(module), target="llvm")
    tvm.relax.VirtualMachine(built, tvm.cpu(0))


if os.path.isdir(os.path.join(os.path.dirname(tvm.__file__), "relay")):
    importlib.import_module("tvm.relay")
else:
    with contextlib.suppress(Exception):  # Any problem here also shows in the models' own runs.
        compile_tiny_model()
if hasattr(gc, "freeze"):
    # Otherwise garbage collection in each forked process would copy all these objects, only to find
    # that they are still alive.
    gc.freeze()
