"""Import, compile and run an ONNX model with whichever API this TVM has."""

import glob
import os
import re
import traceback

import numpy as np

from lab_onnx.inputs import fed_inputs, option, stop

TARGET = "cuda" if os.environ.get("LAB_DEVICE") == "gpu" else "llvm"


def frontend_of(tvm):
    """Return the ONNX front end to use, "relay" or "relax", or exit if this TVM lacks it.

    options.json may choose the front end. The default is Relay if this TVM has it.
    """
    folder = os.path.dirname(tvm.__file__)
    name = option("frontend", "relay" if os.path.isdir(folder + "/relay") else "relax")
    if not glob.glob("{}/{}/frontend/onnx*".format(glob.escape(folder), name)):
        raise stop("This TVM has no ONNX front end for {}.".format(name.title()))
    return name


def import_model(tvm, model, inputs):
    """Convert the model to a TVM module. Return the module and its weights (None for Relax)."""
    frontend = frontend_of(tvm)
    try:
        if frontend == "relay":
            from tvm import relay

            return relay.frontend.from_onnx(model, {x: np.shape(inputs[x]) for x in inputs})
        from tvm.relax.frontend.onnx import from_onnx

        return from_onnx(model), None
    except Exception as error:
        # Few of the front ends' errors name the operator, so read it from their stack frames.
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        loops = ("from_onnx", "_construct_nodes", "_convert_subgraph")
        names = [f.f_locals.get("op_name") for f in frames if f.f_code.co_name in loops]
        if names and names[-1]:
            print("Converting:", names[-1])
        raise


def compile_model(tvm, module, weights, target):
    """Compile the module, and return a function that runs it.

    The function takes (name, array) pairs in the order of the graph's inputs.
    """
    device = (getattr(tvm, "device", None) or tvm.context)(target if target == "cuda" else "cpu", 0)
    if weights is not None:
        function = tvm.relay.create_executor("vm", module, device, target).evaluate()
        return lambda inputs: function(**dict(weights, **dict(inputs)))
    module = tvm.relax.transform.DecomposeOpsForInference()(module)
    if target == "cuda" and os.environ.get("LAB_BIND_GPU_THREADS"):
        module = with_gpu_threads(tvm, module)
    build = getattr(tvm, "compile", None) or tvm.relax.build
    machine = tvm.relax.VirtualMachine(build(module, target=target), device)
    tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    return lambda inputs: machine["main"](*[tensor(array, device) for _, array in inputs])


def with_gpu_threads(tvm, module):
    """Bind the module's loops to GPU threads.

    Relax's default pipeline leaves this to its caller in TVM versions before 2026-04-11.
    """
    passes = (getattr(tvm, "s_tir", None) or tvm.tir).transform
    with tvm.target.Target("cuda"):
        return passes.DefaultGPUSchedule()(tvm.relax.transform.LegalizeOps()(module))


def require_passable(values):
    """Exit if one of these inputs or outputs cannot be passed to or from TVM."""
    # 4-bit integers cannot be passed: numpy stores each in a whole byte, and TVM does not.
    for array in values:
        kind = array.dtype.name if isinstance(array, np.ndarray) else type(array).__name__
        if not isinstance(array, np.ndarray) or re.match(r"object|str|bytes|u?int[24]$", kind):
            raise stop("Lab cannot pass a value of type {} to or from TVM.".format(kind))


def run_model(function, model, inputs):
    return flattened(function([(value.name, inputs[value.name]) for value in fed_inputs(model)]))


def flattened(value):
    """Convert a tensor, a shape, or a nested sequence of them to a flat list of numpy arrays."""
    if isinstance(value, (np.ndarray, np.generic, int, float, str)):
        return [np.asarray(value)]
    if hasattr(value, "numpy") or hasattr(value, "asnumpy"):
        return [value.numpy() if hasattr(value, "numpy") else value.asnumpy()]
    if "Shape" in type(value).__name__:
        return [np.array(list(value), "int64")]
    return [array for item in value if item is not None for array in flattened(item)]


def run_on_tvm(model, inputs):
    """Compile the model, run it once, and return its outputs."""
    import tvm

    function = compile_model(tvm, *import_model(tvm, model, inputs), target=TARGET)
    return run_model(function, model, inputs)


def can_fork():
    """Return whether TVM still works in a forked process, which lacks CUDA and Relay's threads."""
    import tvm

    return TARGET == "llvm" and frontend_of(tvm) == "relax"
