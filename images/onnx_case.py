"""Compile model.onnx with TVM, run it, and compare its outputs with a reference.

The inputs come from inputs.npz, or else each test_data_set_*, or else a seeded random generator.
The reference is a test data set's own outputs, or else onnxruntime's.
options.json may give `dims`, `rtol`, `atol` and `frontend`. LAB_DEVICE=gpu compiles for CUDA.
"""

import glob
import json
import os
import pickle
import re
import sys
import traceback
import zlib

import numpy as np
import onnx
from onnx import numpy_helper

MODEL = "model.onnx"
INPUTS = "inputs.npz"
# The base tolerance of each float type, since TVM may sum in a different order. rtol is 10 times
# this value, and atol is this value times the largest expected magnitude.
TOLERANCE = {"bfloat16": 2e-2, "float16": 1e-2, "float32": 1e-4, "float64": 1e-6}
RANDOM_OPERATORS = ("Random", "Bernoulli", "Multinomial")
# Settings for random inputs: (lowest integer, highest integer, size of a dynamic dimension). The
# first that onnxruntime accepts is used. Several are needed because an integer may be a divisor, an
# index or a size, and a dynamic dimension may have to broadcast.
ATTEMPTS = ((1, 3, 2), (1, 1, 2), (0, 0, 2), (1, 1, 1), (0, 0, 1))


def option(name, default=None):
    if not os.path.exists("options.json"):
        return default
    with open("options.json") as file:
        return json.load(file).get(name, default)


def stop(reason):
    """Print `reason` and return a SystemExit to raise, for a problem that is not a TVM failure.

    Lab recognises each reason by its first words.
    """
    print(" ".join(reason.split())[:450], file=sys.stderr)
    return SystemExit(2)


def load_model():
    """Load the model, and set the named dimensions that options.json gives sizes for."""
    try:
        model = onnx.load(MODEL)
    except Exception as error:
        raise stop("onnx cannot load the model: {}".format(error)) from None
    sizes = option("dims", {})
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in sizes:
                dim.dim_value = sizes[dim.dim_param]
    return model


def fed_inputs(model):
    """Return the graph inputs that the caller must supply, which excludes the weights."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def declared(value):
    """Return an input's declared numpy dtype and its shape, with -1 for each dynamic dimension."""
    if not value.type.HasField("tensor_type"):
        raise stop(
            "The inputs do not fit: {!r} is not a tensor, and needs test data.".format(value.name)
        )
    tensor = value.type.tensor_type
    shape = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim]
    if hasattr(onnx.helper, "tensor_dtype_to_np_dtype"):
        return onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape
    return onnx.mapping.TENSOR_TYPE_TO_NP_TYPE[tensor.elem_type], shape


def seeded(value, low, high, open_size):
    """Return a random array for one graph input.

    The seed comes from the input's name, so the array does not depend on the other inputs.
    """
    dtype, shape = declared(value)
    shape = [size if size >= 0 else open_size for size in shape]
    random = np.random.RandomState(zlib.crc32(value.name.encode()))
    if dtype.kind == "b":
        low, high = 0, 1
    if dtype.kind in "biu":
        return np.asarray(random.randint(low, high + 1, shape)).astype(dtype)
    return np.asarray(random.standard_normal(shape)).astype(dtype)


def fitted(value, array):
    """Cast a user's array to its graph input's dtype, or exit if its shape or values do not fit.

    The cast is needed because numpy's default types are wider than those of most models.
    """
    dtype, shape = declared(value)
    fits = len(shape) == array.ndim and all(n < 0 or n == m for n, m in zip(shape, array.shape))
    if fits or not value.type.tensor_type.HasField("shape"):
        cast = array.astype(dtype)
        if array.dtype.kind == dtype.kind == "f" or (cast == array).all() or array.dtype == dtype:
            return cast
    words = "The inputs do not fit: {!r} is {} {}, and the model takes {} {}."
    raise stop(words.format(value.name, array.dtype, list(array.shape), dtype, shape))


def given_inputs(values):
    """Load inputs.npz, matching its arrays to the graph inputs by name or else by position."""
    try:
        arrays = dict(np.load(INPUTS, allow_pickle=False))
    except Exception as error:
        raise stop("The inputs do not fit: {}".format(error)) from None
    names = [value.name for value in values]
    for keys in (names, ["arr_{}".format(i) for i in range(len(names))]):
        if set(keys) <= set(arrays):
            return {value.name: fitted(value, arrays[key]) for value, key in zip(values, keys)}
    raise stop(
        "The inputs do not fit: they are {}, and the model takes {}.".format(list(arrays), names)
    )


def read_values(folder, prefix, values):
    """Read one test data set's `input_N.pb` or `output_N.pb` files, in the order of `values`."""
    arrays = []
    for index, value in enumerate(values):
        kind = value.type.WhichOneof("value") or "tensor_type"
        message, convert = {
            "sequence_type": ("SequenceProto", "to_list"),
            "optional_type": ("OptionalProto", "to_optional"),
        }.get(kind, ("TensorProto", "to_array"))
        path = "{}/{}_{}.pb".format(folder, prefix, index)
        try:
            with open(path, "rb") as file:
                stored = getattr(onnx, message).FromString(file.read())
            arrays.append((stored.name, getattr(numpy_helper, convert)(stored)))
        except Exception as error:
            raise stop(
                "The inputs do not fit: {} cannot be read ({}).".format(path, error)
            ) from None
    named = dict(arrays)
    if set(named) == {value.name for value in values}:
        return [named[value.name] for value in values]
    return [array for _, array in arrays]


def test_data(model):
    """Yield the inputs and outputs (or None) of each test data set, unless inputs.npz exists."""
    folders = [] if os.path.exists(INPUTS) else glob.glob("test_data_set_*")
    names = [value.name for value in fed_inputs(model)]
    for folder in sorted(folders, key=lambda name: (len(name), name)):
        inputs = dict(zip(names, read_values(folder, "input", fed_inputs(model))))
        has_outputs = glob.glob(folder + "/output_*.pb")
        yield inputs, read_values(folder, "output", model.graph.output) if has_outputs else None


def evaluate(model, inputs):
    """Run the model on onnxruntime and return its outputs.

    `model` may be a path, which is the only way to pass a model larger than 2 GB.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # The reference is the operators as specified, not onnxruntime's own rewrites of them.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    source = model if isinstance(model, str) else model.SerializeToString()
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return session.run(None, inputs)


def candidates(model, stored=True):
    """Return the sets of inputs to try: inputs.npz, the first test data set, or random sets.

    If `stored` is false, the files are ignored and the inputs are always random.
    """
    values = fed_inputs(model)
    if stored and os.path.exists(INPUTS):
        return [given_inputs(values)]
    first = next(test_data(model), None) if stored else None
    if first:
        return [first[0]]
    return [{value.name: seeded(value, *attempt) for value in values} for attempt in ATTEMPTS]


def first_accepted(model, attempts):
    """Return the first of the input sets `attempts` that onnxruntime runs, and its outputs."""
    errors = []
    for inputs in attempts:
        try:
            return inputs, evaluate(model, inputs)
        except Exception as error:
            errors.append(error)
    raise errors[0]


def reference(model, stored=True):
    """Return inputs that onnxruntime accepts, and its outputs for them."""
    return first_accepted(model, candidates(model, stored))


def checked_reference(attempts):
    """Return the first inputs that onnxruntime accepts and its outputs, or exit if none work.

    onnxruntime runs in a child process, so that its crash is not mistaken for a crash of TVM.
    """
    import onnxruntime  # noqa: F401  If it is missing, that is not the model's fault.

    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            answer = first_accepted(MODEL, attempts)
        except BaseException as error:
            answer = str(error) or type(error).__name__
        with os.fdopen(writer, "wb") as pipe:
            pickle.dump(answer, pipe)
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        data = pipe.read()
    answer = pickle.loads(data) if os.wait()[1] == 0 else "it crashed"
    if isinstance(answer, str):
        raise stop("onnxruntime rejects the model: " + answer)
    return answer


def examples(model):
    """Return each set of inputs to run the model on, paired with the expected outputs."""
    found = [
        checked_reference([inputs]) if outputs is None else (inputs, outputs)
        for inputs, outputs in test_data(model)
    ]
    return found or [checked_reference(candidates(model))]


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


def run_model(function, model, inputs, outputs):
    # 4-bit integers cannot be passed: numpy stores each in a whole byte, and TVM does not.
    for array in list(inputs.values()) + flattened(outputs):
        kind = array.dtype.name if isinstance(array, np.ndarray) else type(array).__name__
        if not isinstance(array, np.ndarray) or re.match(r"object|str|bytes|u?int[24]$", kind):
            raise stop("Lab cannot pass a value of type {} to or from TVM.".format(kind))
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


def tolerances(expected):
    """Return (rtol, atol) for comparing with `expected`, or None if the values must be equal."""
    share = TOLERANCE.get(expected.dtype.name)
    if share is None:
        return None
    sizes = np.abs(expected.astype("float64"))
    largest = float(sizes[np.isfinite(sizes)].max(initial=1e-2))
    return option("rtol", 10 * share), option("atol", share * largest)


def difference(actual, expected, random):
    """Compare two arrays, and return None if they match.

    Otherwise return what differs ("shape", "type" or "values") and a description. If `random` is
    true, the values are not compared.
    """
    if actual.shape != expected.shape:
        return "shape", "{} in place of {}".format(list(actual.shape), list(expected.shape))
    if actual.dtype != expected.dtype:
        return "type", "{} in place of {}".format(actual.dtype, expected.dtype)
    wide = "complex128" if expected.dtype.kind == "c" else "float64"
    ours, theirs, allowed = actual.astype(wide), expected.astype(wide), tolerances(expected)
    if expected.dtype.kind in "iu":
        wrong = actual != expected  # float64 cannot represent every int64
    else:
        wrong = ~np.isclose(ours, theirs, *(allowed or (0, 0)), equal_nan=True)
    if random or not wrong.any():
        return None
    with np.errstate(all="ignore"):
        errors = np.where(wrong, np.abs(ours - theirs), -1)
    at = np.unravel_index(np.argmax(errors), errors.shape) if errors.ndim else ()  # NaN wins
    words = "largest error {:.3g} at {}, {!s} in place of {!s}\n{} of {} values differ".format(
        errors[at], [int(i) for i in at], actual[at], expected[at], wrong.sum(), wrong.size
    )
    return "values", words + (
        " beyond rtol {:.3g}, atol {:.3g}".format(*allowed) if allowed else ""
    )


def is_random(model, inputs):
    """Return whether the model has an operator whose output is random.

    Dropout is random only when an input turns its training mode on.
    """
    return any(
        node.op_type.startswith(RANDOM_OPERATORS)
        or (node.op_type == "Dropout" and any(inputs.get(name) for name in node.input[2:]))
        for node in model.graph.node
    )


def compare(model, inputs, actual, outputs):
    """Raise AssertionError if TVM's `actual` arrays differ from the reference `outputs`."""
    whose = "the test data" if not os.path.exists(INPUTS) and glob.glob("*/output_*.pb") else None
    whose = whose or "onnxruntime"
    pairs = zip(model.graph.output, outputs)
    expected = [(value.name, array) for value, output in pairs for array in flattened([output])]
    if len(actual) != len(expected):
        words = "TVM and {} give different numbers of outputs\n{} in place of {}"
        raise AssertionError(words.format(whose, len(actual), len(expected)))
    for index, (ours, (name, theirs)) in enumerate(zip(actual, expected)):
        found = difference(ours, theirs, is_random(model, inputs))
        if found:
            print("Output {} from TVM: {} {}\n{}".format(index, ours.dtype, ours.shape, ours))
            print("From {}: {} {}\n{}".format(whose, theirs.dtype, theirs.shape, theirs))
            # The first line is the signature, so it must not change as the model is reduced.
            words = "An output differs from {}'s in its {}\nOutput {} ({!r}): {}"
            raise AssertionError(words.format(whose, found[0], index, name, found[1]))


def main():
    model = load_model()
    wanted = examples(model)
    target = "cuda" if os.environ.get("LAB_DEVICE") == "gpu" else "llvm"
    print("Operators:", ", ".join(sorted({node.op_type for node in model.graph.node})))
    print("Target:", target)

    import tvm

    built_for = None
    for inputs, outputs in wanted:
        shapes = {name: getattr(array, "shape", None) for name, array in inputs.items()}
        if shapes != built_for:
            module, weights = import_model(tvm, model, inputs)
            function, built_for = compile_model(tvm, module, weights, target), shapes
        compare(model, inputs, run_model(function, model, inputs, outputs), outputs)


if __name__ == "__main__":
    main()
