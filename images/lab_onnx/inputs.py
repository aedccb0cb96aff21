"""Read a model, its options and its inputs from the working folder, or generate the inputs."""

import glob
import json
import os
import sys
import zlib

import numpy as np
import onnx
from onnx import numpy_helper

MODEL = "model.onnx"
INPUTS = "inputs.npz"
# Settings for random inputs: (lowest integer, highest integer, size of a dynamic dimension). The
# first that onnxruntime accepts is used. Several are needed because an integer may be a divisor, an
# index or a size, and a dynamic dimension may have to broadcast.
ATTEMPTS = ((1, 3, 2), (1, 1, 2), (0, 0, 2), (1, 1, 1), (0, 0, 1))
# Floats are standard normal. If that takes an operator such as Log or Acosh outside its domain,
# they are uniform in one of these ranges.
FLOAT_RANGES = ((0.1, 0.9), (1.1, 2.0), (-0.9, -0.1))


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


def load_model(path=MODEL):
    """Load the model, and set the named dimensions that options.json gives sizes for."""
    try:
        model = onnx.load(path)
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


def seeded(value, low, high, open_size, floats=None):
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
    values = random.uniform(*floats, size=shape) if floats else random.standard_normal(shape)
    return np.asarray(values).astype(dtype)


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


def stored_inputs(model):
    """Return the inputs in inputs.npz or else in the first test data set, or None."""
    if os.path.exists(INPUTS):
        return given_inputs(fed_inputs(model))
    return next(test_data(model), [None])[0]
