"""ONNX models as users have them, on TVM's real wheels."""

import pytest

from lab.case.model import Case, CaseFile, Pins
from lab.settings import Settings
from lab.trial import Trial, run_trial
from tests.support.cli import SHARED_HOME, lab_in

pytestmark = [pytest.mark.docker, pytest.mark.xdist_group("models")]
TVM = ("--tvm", "0.26.0")
MAKE = b"""
import os, numpy as np, onnx, onnx.parser
from onnx import numpy_helper

def save(path, graph, **options):
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 18]> g ' + graph)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if options:
        model.graph.initializer.append(numpy_helper.from_array(np.ones(512, "float32"), "w"))
    onnx.save(model, path, **options)

def data(folder, **arrays):
    os.makedirs(folder + "/test_data_set_0")
    for name, array in arrays.items():
        onnx.save_tensor(numpy_helper.from_array(np.array(array, "float32")),
                         folder + "/test_data_set_0/" + name + ".pb")

save("corpus/weights/m.onnx", "(float[512] x) => (float[512] y) { y = Add(x, w) }",
     save_as_external_data=True, location="m.data")
for name, last in (("right", -3), ("wrong", -3.5)):
    save("corpus/test_" + name + "/model.onnx", "(float[N] x) => (float[N] y) { y = Neg(x) }")
    data("corpus/test_" + name, input_0=[1, 2, 3], output_0=[-1, -2, last])
save("corpus/det.onnx", "(float[2,2] x) => (float y) { n = Neg(x) y = Det(n) }")
for name in ("Max", "Min"):
    save("corpus/%s.onnx" % name, "(float[4,4] x, int64[1] a) => (float[?,?] y) {"
         "n = Neg(x) y = Reduce%s(n, a) }" % name)
save("open/seven.onnx", "(float[N] x) => (float[7] y) <int64[1] s = {7}> { y = Reshape(x, s) }")
save("open/inf.onnx", "(float[8] x) => (bool[8] y) { z = Sub(x, x) d = Div(x, z)"
     " y = IsInf<detect_positive = 0>(d) }")
np.savez("open/seven.npz", x=np.arange(7.0))
np.savez("open/other.npz", z=np.arange(7.0))
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "made"
    spec = CaseFile(title="models", pins=Pins(tvm=TVM[1], packages=("onnx", "onnxruntime")))
    case = Case("models", folder.parent / "models.py", spec, {"repro.py": MAKE})
    result = run_trial(Trial(case, keep=folder), Settings(home=SHARED_HOME))
    assert result.verdict == "passed", result.output()
    return folder


@pytest.fixture(scope="module")
def corpus(models):
    return {x["case"]: x for x in lab_in(models)("run", "corpus", *TVM, "--json").json}


def test_external_weights_and_test_data_run(corpus):
    assert [corpus[name]["verdict"] for name in ("m.onnx", "test_right")] == ["passed"] * 2


def test_a_mismatch_gives_the_output_the_largest_error_and_its_place(corpus):
    wrong = corpus["test_wrong"]
    assert (wrong["category"], wrong["operator"]) == ("wrong result", "Neg")
    assert "Output 0 ('y'): largest error 0.5 at [2]" in wrong["outcome"]["message"]


def test_failures_name_their_operator_and_group_by_cause(corpus):
    det, largest, least = (corpus[f"{name}.onnx"] for name in ("det", "Max", "Min"))
    assert (det["category"], det["operator"]) == ("unsupported operator", "Det")
    assert (least["category"], least["operator"]) == ("import error", "ReduceMin")
    assert largest["cause"] == least["cause"] != det["cause"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("open/seven.onnx", 2, "no failure of TVM"),
        ("open/seven.onnx --dim N=7", 0, "passed"),
        ("open/seven.onnx --inputs open/seven.npz", 0, "passed"),
        ("open/seven.onnx --inputs open/other.npz", 2, "the model takes ['x']"),
        ("corpus/test_wrong --atol 0.6", 0, "passed"),
    ],
)
def test_options_shape_the_inputs_and_the_comparison(models, arguments, code, words):
    done = lab_in(models)("run", *arguments.split(), *TVM)
    assert (done.code, words in done.stdout + done.stderr) == (code, True), done


@pytest.mark.parametrize(
    ("model", "operator"), [("corpus/Min.onnx", "ReduceMin"), ("open/inf.onnx", "IsInf")]
)
def test_an_export_names_the_operator_and_has_a_short_script_and_a_test(
    lab, models, model, operator
):
    done = lab("export", models / model, *TVM, "--no-docker", "--json").json
    title = (lab.cwd / done["report"]).read_text().partition("\n")[0]
    assert title.startswith("# [Bug][ONNX] ") and operator in title
    assert len((lab.cwd / done["path"] / "case/repro.py").read_text().splitlines()) < 30
    assert done["test_checked"] and done["attachment_bytes"] < 10_000


def test_a_variable_of_the_nvidia_toolkit_does_not_choose_the_target(models):
    flags = ("--env", "NVIDIA_VISIBLE_DEVICES=all", "--json")
    result = lab_in(models)("run", "corpus/test_right/model.onnx", *TVM, *flags).json
    assert (result["verdict"], result["environment"]["device"]) == ("passed", "cpu")
    # What a run with a card gets from CDI, and from lab.
    line = "NVIDIA_VISIBLE_DEVICES=void LAB_DEVICE=gpu python repro.py 2>&1"
    shell = lab_in(models)("shell", "corpus/test_right/model.onnx", *TVM, "-c", line)
    assert "Target: cuda" in shell.stdout


def test_a_batch_ends_though_a_library_has_started_a_thread(models):
    """The onnxruntime that goes with 0.27.0 does so on import."""
    flags = ("--tvm", "0.27.0", "--timeout", "60", "--json")
    results = lab_in(models)("run", "corpus/test_right", "corpus/weights", *flags)
    assert [x["verdict"] for x in results.json] == ["passed"] * 2
    assert results.stderr.count("Running") == 2
