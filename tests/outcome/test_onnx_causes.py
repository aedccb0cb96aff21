import pytest

from lab.outcome.model import Frame, Outcome
from lab.outcome.onnx import cause_of


def cause(message, operator="Add", kind="ValueError", place=None, category="import error"):
    frames = [Frame(function="_impl_v1", file="tvm/relax/frontend/onnx/onnx_frontend.py")]
    frames += [Frame(function=place, native=True)] if place else []
    outcome = Outcome(kind="exception", type=kind, message=message, frames=frames)
    return cause_of(category, outcome, operator)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Node /layer.0/Div cannot take a shape.", "Node  cannot take a shape."),
        ("Types must agree. One is float32 and one is bool", "Types must agree. One is int64"),
        ("No rule for int4", "No rule for float8_e5m2"),
        ("A bad slope: R.shape([3, 4])", "A bad slope: R.shape([n])"),
        ("Check failed: a == b (1 vs. 0) : ranks", "Check failed: a == b (4 vs. 2) : ranks"),
    ],
)
def test_what_is_particular_to_a_model_splits_no_cause(one, other):
    assert cause(one, "Div") == cause(other, "Size")


def test_different_bugs_that_read_alike_stay_apart():
    no_length, wrong = "object of type 'Var' has no len()", "An output differs in its values"
    no_code = 'It cannot handle this:\nOp(name="relax.{}")'
    causes = [
        *(cause(no_length, operator, "TypeError") for operator in ("Resize", "Pad")),
        *(cause("'axis'", operator, "KeyError") for operator in ("Resize", "Pad")),
        *(cause("", operator, "AssertionError") for operator in ("Resize", "Pad")),
        *(cause(wrong, operator, category="wrong result") for operator in ("Resize", "Pad")),
        cause("An output differs in its shape", "Pad", category="wrong result"),
        *(cause("Check failed: (x) is false:", place=place) for place in ("tvm::A", "tvm::B")),
        *(cause(no_code.format(name)) for name in ("full", "tile")),
    ]
    assert len(set(causes)) == len(causes)
