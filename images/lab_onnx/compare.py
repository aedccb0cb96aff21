"""Compare arrays element by element, each with a tolerance of its own."""

import collections

import numpy as np

from lab_onnx.inputs import option

# An element may be off by this many times its spread, which is taken from few samples.
MARGIN = 8
# It may also be off by this share of its own value, which is all that is needed for most.
RELATIVE = {"bfloat16": 2.0**-6, "float16": 2.0**-8, "float32": 2.0**-18, "float64": 2.0**-43}
# The relative tolerance of ONNX's own tests. It applies to test data, and wherever the spread
# cannot be measured.
OF_ONNX_TESTS = 1e-3
_ABSOLUTE_IF_UNMEASURED = 1e-7
_LARGEST_RATIO = 1e12

# `kind` is "shape", "type", "values", or None if the arrays match. `wrong` masks the elements that
# differ. `ratio` is the largest error as a multiple of what was allowed.
Difference = collections.namedtuple("Difference", "kind words wrong ratio")


def has_fixed_tolerance():
    """Return whether the user has set the whole tolerance, so that rounding excuses no more."""
    return option("rtol") is not None and option("atol") is not None


def allowed_errors(expected, spread, stored):
    """Return the error that each element may have. `spread` is None if it could not be measured."""
    if expected.dtype.name not in RELATIVE:
        return np.zeros(expected.shape) if spread is None else np.asarray(spread, "float64")
    sizes = np.abs(np.nan_to_num(expected.astype("float64")))
    sizes = np.where(np.isfinite(expected.astype("float64")), sizes, 0)
    least = OF_ONNX_TESTS if stored or spread is None else 0
    relative = option("rtol", max(RELATIVE[expected.dtype.name], least)) * sizes
    if has_fixed_tolerance():
        return relative + option("atol")
    absolute = _ABSOLUTE_IF_UNMEASURED if spread is None else MARGIN * spread
    # Many libraries flush numbers below this to zero.
    smallest = 2.0**-24 if expected.dtype.name == "float16" else np.finfo("float32").tiny
    smallest = np.finfo("float64").tiny if expected.dtype.name == "float64" else smallest
    return relative + absolute + option("atol", 0) + smallest


def difference(actual, expected, spread=0.0, stored=False):
    """Compare one output with what is expected of it."""
    if isinstance(spread, str):  # Even its shape depends on rounding.
        return Difference(None, "", False, 0.0)
    for kind, ours, theirs in (
        ("shape", list(actual.shape), list(expected.shape)),
        ("type", actual.dtype, expected.dtype),
    ):
        if ours != theirs:
            return Difference(kind, "{} in place of {}".format(ours, theirs), True, _LARGEST_RATIO)
    wide = "complex128" if expected.dtype.kind == "c" else "float64"
    ours, theirs = actual.astype(wide), expected.astype(wide)
    allowed = np.broadcast_to(allowed_errors(expected, spread, stored), expected.shape)
    # float64 cannot represent every int64, so equality is tested in the arrays' own type.
    is_same = (actual == expected) | (np.isnan(ours) & np.isnan(theirs))
    errors = np.where(is_same, 0, np.abs(ours - theirs))
    ratios = np.where((errors > 0) & np.isfinite(errors), errors / allowed, np.inf)
    ratios = np.where(is_same | np.isinf(allowed), 0, ratios)
    wrong, largest = ratios > 1, float(min(ratios.max(), _LARGEST_RATIO)) if ratios.size else 0.0
    if not wrong.any():
        return Difference(None, "", wrong, largest)
    at = np.unravel_index(np.argmax(np.where(wrong, errors, -1)), wrong.shape) if wrong.ndim else ()
    words = "largest error {:.3g} at {}, {!s} in place of {!s}, where {:.3g} is allowed".format(
        errors[at], [int(i) for i in at], actual[at], expected[at], allowed[at]
    )
    words += "\n{} of {} values differ".format(wrong.sum(), wrong.size)
    return Difference("values", words, wrong, largest)


def differences(actual, expected, spreads=None, stored=False):
    """Compare lists of outputs. With no `spreads`, only the relative tolerance applies."""
    spreads = [0.0] * len(expected) if spreads is None else spreads
    return [difference(*each, stored=stored) for each in zip(actual, expected, spreads)]


def scalar_tolerances(expected, spread, stored):
    """Return one rtol and one atol that allow every element its error, or None for exact types."""
    if expected.dtype.name not in RELATIVE:
        return None
    rtol = option("rtol", max(OF_ONNX_TESTS, 4 * RELATIVE[expected.dtype.name]))
    if has_fixed_tolerance():
        return rtol, option("atol")
    allowed = allowed_errors(expected, None if isinstance(spread, str) else spread, stored)
    rest = np.atleast_1d(allowed - rtol * np.abs(expected.astype("float64")))
    return rtol, max([0.0] + rest[np.isfinite(rest)].tolist())
