"""Small, healthy uses of TVM, which `lab bisect` runs as controls. Runs on Python 3.5 and later.

The lines that these run say little about any bug, and an edit that breaks one of them proves
nothing. Each prints its name if it works. One that this TVM has no API for simply fails.
"""

import importlib.util

import numpy as np
import tvm

KERNEL = """
@T.prim_func
def double(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
    for i in range(4):
        B[i] = A[i] * T.float32(2)
"""
FUNCTION = """
@R.function
def main(x: R.Tensor((4,), "float32")):
    y = R.add(x, x)
    return y
"""


def parse_and_print(source):
    importlib.import_module("tvm.script")
    parsed = tvm.script.from_source(source)
    tvm.ir.assert_structural_equal(tvm.script.from_source(parsed.script()), parsed)


def run_relax(module):
    build = getattr(tvm, "compile", None) or tvm.relax.build
    tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    machine = tvm.relax.VirtualMachine(build(module, target="llvm"), tvm.cpu())
    assert machine["main"](tensor(np.ones(4, "float32"))).numpy().tolist() == [2] * 4


def tvmscript_kernel():
    parse_and_print(KERNEL)


def tvmscript_function():
    parse_and_print(FUNCTION)


def relax_function():
    importlib.import_module("tvm.relax")
    run_relax(tvm.IRModule({"main": tvm.script.from_source(FUNCTION)}))


def relay_function():
    relay = importlib.import_module("tvm.relay")
    x = relay.var("x", shape=(4,))
    relay.build(tvm.IRModule.from_expr(relay.Function([x], x + x)), "llvm")


def onnx_model():
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Add", ["x", "x"], ["y"])], "twice", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    if importlib.util.find_spec("tvm.relay"):
        importlib.import_module("tvm.relay").frontend.from_onnx(model, {"x": (4,)})
    else:
        run_relax(importlib.import_module("tvm.relax.frontend.onnx").from_onnx(model))


print("Control passed: import")
for control in (tvmscript_kernel, tvmscript_function, relax_function, relay_function, onnx_model):
    try:
        control()
        print("Control passed:", control.__name__)
    except Exception as error:
        print("Control failed:", control.__name__, repr(error)[:200])
