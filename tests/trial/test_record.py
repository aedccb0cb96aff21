import pytest

from lab.case.model import Case, CaseFile, Pins
from lab.case.onnx import ModelOptions, case_of_model
from lab.settings import Settings
from lab.trial import Trial, record
from tests.support.results import result


@pytest.fixture
def store(tmp_path):
    def store(verdict, day, script=b"pass", pins=None, **fields):
        case = Case("case-1", tmp_path, CaseFile(title="x"), {"repro.py": script}, bundled=True)
        trial = Trial(case, pins=pins or Pins())
        return record.store(Settings(tmp_path), trial, result(verdict, day=day, **fields)).change

    return store


def test_a_fix_and_a_return_are_bisected_from_the_last_run_that_differed(store):
    ref = "{:040x}".format
    assert store("reproduced", 1) is None
    assert store("reproduced", 2) is None
    assert store("failed", 3) is None
    fixed = store("passed", 4)
    assert (fixed.kind, fixed.bisect) == (
        "fixed",
        f"lab bisect case-1 --good {ref(4)} --bad {ref(2)}",
    )
    assert store("passed", 5) is None
    back = store("reproduced", 6)
    assert (back.kind, back.bisect) == (
        "regressed",
        f"lab bisect case-1 --good {ref(5)} --bad {ref(6)}",
    )


@pytest.mark.parametrize(
    "other",
    [{"day": 1}, {"day": 5}, {"day": 9, "script": b"edited"}, {"day": 9, "pins": Pins(llvm="9")}],
)
def test_only_a_newer_tvm_under_the_same_case_is_a_change(store, other):
    store("passed", 5)
    assert store("reproduced", **other) is None


def test_a_model_that_passes_with_another_tolerance_is_not_fixed(tmp_path):
    (tmp_path / "m.onnx").write_bytes(b"\x08\x07")
    model = case_of_model(tmp_path / "m.onnx")

    def store(verdict, day, rtol):
        trial = Trial(ModelOptions(rtol=rtol).apply(model))
        return record.store(Settings(tmp_path), trial, result(verdict, day=day)).change

    store("reproduced", 1, rtol=0.5)
    assert store("passed", 2, rtol=9.0) is None
    assert store("passed", 3, rtol=0.5).bisect.endswith("--rtol 0.5")
