import pytest

from lab.case.model import Case, CaseFile, Pins
from lab.case.onnx import ModelOptions, case_of_model
from lab.project.repository import Repository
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
    [{"day": 5}, {"day": 9, "script": b"edited"}, {"day": 9, "pins": Pins(llvm="9")}],
)
def test_only_another_tvm_under_the_same_case_is_a_change(store, other):
    store("passed", 5)
    assert store("reproduced", **other) is None


@pytest.mark.parametrize(
    ("first", "second", "kind", "good", "bad"),
    [
        (("reproduced", 9), ("passed", 2), "regressed", 2, 9),
        (("passed", 2), ("reproduced", 9), "regressed", 2, 9),
        (("passed", 9), ("reproduced", 2), "fixed", 9, 2),
        (("reproduced", 2), ("passed", 9), "fixed", 9, 2),
    ],
)
def test_a_change_follows_the_order_of_the_versions_and_not_of_the_runs(
    store, first, second, kind, good, bad
):
    store(*first)
    change = store(*second)
    assert (change.kind, change.since) == (kind, f"{2:040x}")
    assert change.bisect.endswith(f"--good {good:040x} --bad {bad:040x}")


def test_two_commits_of_one_day_are_ordered_by_their_history(tvm, tmp_path):
    old, new = tvm.grow(2)
    settings = Settings(tmp_path / "home", repo=str(tvm.path))
    Repository.for_refs(settings).resolve("main")
    trial = Trial(Case("case-1", tmp_path, CaseFile(title="x"), {"repro.py": b""}, bundled=True))
    record.store(settings, trial, result("reproduced", ref=new))
    change = record.store(settings, trial, result("passed", ref=old)).change
    assert (change.kind, change.since) == ("regressed", old)


def test_a_model_that_passes_with_another_tolerance_is_not_fixed(tmp_path):
    (tmp_path / "m.onnx").write_bytes(b"\x08\x07")
    model = case_of_model(tmp_path / "m.onnx")

    def store(verdict, day, rtol):
        trial = Trial(ModelOptions(rtol=rtol).apply(model))
        return record.store(Settings(tmp_path), trial, result(verdict, day=day)).change

    store("reproduced", 1, rtol=0.5)
    assert store("passed", 2, rtol=9.0) is None
    assert store("passed", 3, rtol=0.5).bisect.endswith("--rtol 0.5")
