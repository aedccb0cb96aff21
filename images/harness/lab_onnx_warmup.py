"""Imported once by a harness that will run many models, so that each process finds this done.

The imports are those of onnx_case.py, in its order. ONNX, TVM and LLVM each fill their registries
on first use, so a model is compiled too. Threads do not survive a fork, so the model is not run.
onnxruntime is left out for the same reason: at its exit, a process would wait for its thread.
"""

import contextlib
import gc
import importlib
import os

_, onnx, tvm = map(importlib.import_module, ("numpy", "onnx", "tvm"))


def compile_one():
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
    with contextlib.suppress(Exception):  # The models will show it.
        compile_one()
if hasattr(gc, "freeze"):
    gc.freeze()  # or each process would copy all these objects, only to find that they still live
