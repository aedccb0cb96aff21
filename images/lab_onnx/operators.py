"""What lab knows of how ONNX's operators round, and of what they leave undefined."""

import numpy as np
from onnx import helper


def _names(text):
    return frozenset(text.split())


# Every correct implementation of these gives the very same bits.
EXACT = _names("""
    Abs And ArgMax ArgMin BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Ceil CenterCropPad
    Clip Compress Concat ConcatFromSequence Constant ConstantOfShape DepthToSpace Dropout Equal
    Expand EyeLike Flatten Floor Gather GatherElements GatherND GlobalMaxPool Greater
    GreaterOrEqual Hardmax Identity IsInf IsNaN Less LessOrEqual Max MaxPool MaxUnpool Min Neg
    NonZero Not OneHot Or Pad ReduceMax ReduceMin Relu Reshape ReverseSequence Round SequenceAt
    SequenceConstruct Shape Sign Size Slice SpaceToDepth Split SplitToSequence Squeeze
    ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Where Xor
""")
# These round once, at the end.
ROUNDED_ONCE = _names("Add Sub Mul Div Sqrt Reciprocal Cast CastLike LeakyRelu PRelu Range Mod")
# These are commonly computed through a sum with 1, or by a polynomial. Their error is then a
# rounding step of 1, however small the result is.
ERROR_NEAR_ONE = _names("""
    Acos Acosh Asinh Atanh Celu Cos Elu Erf Gelu GRU HardSigmoid HardSwish LogSoftmax LSTM Mish
    ReduceLogSumExp RNN Selu Sigmoid Sin Sinh SoftmaxCrossEntropyLoss Softplus Swish Tanh
""")
_ELEMENTWISE = _names("""
    Acos Acosh Asin Asinh Atan Atanh BatchNormalization Celu Cos Cosh DequantizeLinear Elu Erf Exp
    Gelu HardSigmoid HardSwish Log Mean Mish Pow QuantizeLinear Selu Shrink Sigmoid Sin Sinh
    Softplus Softsign Sum Swish Tan Tanh
""")
# Of other operators only the first input is data. The rest are weights or parameters.
_ALL_INPUTS_ARE_DATA = _names("Attention Einsum Gemm GridSample If Loop Mean Scan Sum")
_NORMALISATIONS = _names(
    "GroupNormalization InstanceNormalization LayerNormalization MeanVarianceNormalization"
)


def attributes(node):
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def data_inputs(node):
    """Return the names of the inputs whose rounding stands for rounding inside the operator."""
    if node.op_type in EXACT | ROUNDED_ONCE:
        return []
    return list(node.input if node.op_type in _ALL_INPUTS_ARE_DATA else node.input[:1])


def terms_summed(node, inputs, output):
    """Return about how many numbers the operator adds up for one element of its output."""
    kind, first = node.op_type, inputs[0] if inputs else None
    if kind in ROUNDED_ONCE | _ELEMENTWISE or not getattr(first, "size", 0) or not first.shape:
        return 1
    if kind == "MatMul":
        return first.shape[-1]
    if kind == "Gemm":
        return first.size // max(1, output.shape[0])
    if kind in ("Conv", "ConvTranspose"):
        return inputs[1].size // inputs[1].shape[kind == "ConvTranspose"]
    if kind.startswith(("Reduce", "Global")):
        return first.size // max(1, output.size)
    if kind.endswith("Pool"):
        return int(np.prod(attributes(node).get("kernel_shape", 1)))
    if kind in _NORMALISATIONS:
        return _rows(node, first).shape[1]
    if kind in ("Resize", "GridSample", "RoiAlign"):  # A coordinate's error grows with its size.
        return max(first.shape[2:] or first.shape) ** 2
    return max(first.shape)


def cancellation(node, inputs):
    """Return how many times the rounding of a variance is magnified, or 1 if there is none.

    ONNX's own definitions compute it as the mean of the squares less the square of the mean.
    """
    if node.op_type not in _NORMALISATIONS or not inputs[0].size:
        return 1
    rows = _rows(node, inputs[0]).astype("float64")
    variance = rows.var(axis=1) + attributes(node).get("epsilon", 1e-5)
    return 1 + float(np.nan_to_num(rows.mean(axis=1) ** 2 / variance).max())


def _rows(node, array):
    """Return the array with one row for each group of values that is normalised together."""
    axis = attributes(node).get("axis", -1) if node.op_type == "LayerNormalization" else 2
    return array.reshape(-1, int(np.prod(array.shape[axis:])))


def undefined_elements(node, inputs, output):
    """Return a mask of the elements of the first output that ONNX leaves undefined, or False."""
    kind, first = node.op_type, inputs[0] if inputs else None
    if not isinstance(first, np.ndarray) or not isinstance(output, np.ndarray):
        return False
    is_integer = output.dtype.kind in "iu"
    if kind in ("Cast", "CastLike") and is_integer and first.dtype.kind not in "biuOSU":
        wide, limits = np.trunc(first.astype("float64")), np.iinfo(output.dtype)
        return ~((wide >= limits.min) & (wide < float(limits.max) + 1))
    if kind == "QuantizeLinear" and is_integer:
        return np.isnan(first.astype("float64"))
    if kind == "BitShift":
        return np.broadcast_to(inputs[1] >= 8 * first.itemsize, output.shape)
    if kind == "Pow" and is_integer and inputs[1:]:
        return ~(np.abs(first.astype("float64") ** inputs[1]) < np.iinfo(output.dtype).max)
    if kind in ("Div", "Mod") and is_integer:
        return np.broadcast_to(inputs[1] == 0, output.shape)
    if kind in ("Scatter", "ScatterElements", "ScatterND"):
        return _written_twice(node, inputs[1], output)
    return False


def _written_twice(node, indices, output):
    """Return a mask of the elements that a scatter writes more than once, in no defined order."""
    options, counts = attributes(node), np.zeros(output.shape, "int64")
    if options.get("reduction", b"none") != b"none":
        return False
    if node.op_type == "ScatterND":
        places = list(np.moveaxis(indices, -1, 0))
    else:
        places = list(np.indices(indices.shape))
        places[options.get("axis", 0)] = indices
    np.add.at(counts, tuple(places), 1)
    return counts > 1
