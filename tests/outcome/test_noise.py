"""The judgement of a model's outputs, on random graphs with onnxruntime in place of TVM."""

import json
from pathlib import Path

import pytest

from lab import state
from lab.case.model import Case, CaseFile, Pins
from lab.settings import Settings
from lab.trial import Trial, run_trial
from tests.support.cli import SHARED_HOME


@pytest.mark.docker
@pytest.mark.xdist_group("models")
@pytest.mark.parametrize("count", [25, pytest.param(500, marks=pytest.mark.slow)])
def test_rounding_is_never_wrong_and_a_planted_fault_is_traced(tmp_path, count):
    files = {f"lab_onnx/{x.name}": x for x in (state.bundled("images") / "lab_onnx").glob("*.py")}
    files["repro.py"] = Path(__file__).parents[1] / "support/random_graphs.py"
    pins = Pins(tvm="0.27.0", packages=("onnx", "onnxruntime"))
    spec = CaseFile(title="graphs", pins=pins, arguments=(str(count),))
    case = Case("graphs", tmp_path / "graphs.py", spec, files)
    output = run_trial(Trial(case), Settings(home=SHARED_HOME)).output()
    counts = json.loads(output.splitlines()[-1])
    assert (counts["graphs"], counts["called wrong"]) == (count, 0)
    assert counts["named"] >= 0.9 * counts["faults"] > 0.7 * count
