"""Real wrong results of TVM's wheels are found and grouped, and rounding is not taken for one."""

import re

import pytest

from lab.settings import Settings
from tests.support.cli import SHARED_HOME, lab_in
from tests.support.onnx_models import write_models

pytestmark = [pytest.mark.docker, pytest.mark.xdist_group("models")]
TVM = ("--tvm", "0.27.0")
# On 0.27.0, Sign turns NaN into 0, Resize ignores antialias, and ConvTranspose output_shape.
NAN = "z = Sub(x, x) n = Div(z, z) s = Sign(n) i = IsNaN(s) f = Cast<to = 1>(i)"
SHRINK = 'Resize<mode = "linear", antialias = 1>({}, , half)'
HEAD = """g (float[1,1,6,6] x) => (y) <float[4] half = {1, 1, 0.5, 0.5}, float tiny = {1e-7},
    float[4] odd = {1, 1, 1.7, 1.7}, float[3] mask = {0, 0, -1e9}, float large = {1000}>"""
PILE = {
    "alone": f"y = {SHRINK.format('x')}",
    "masked": f"r = {SHRINK.format('x')} y = Add(r, mask)",
    "small": f"t = Tanh(x) r = {SHRINK.format('t')} y = Mul(r, tiny)",
    "cubic": 'y = Resize<mode = "cubic", cubic_coeff_a = -0.5, exclude_outside = 1>(x, , odd)',
    "cancels": "e = Exp(x) a = Add(e, large) b = Sub(a, large) y = Sub(b, e)",
    "half": "h = Cast<to = 10>(x) e = Exp(h) t = Tanh(e) y = Cast<to = 1>(t)",
    "undefined": "z = Sub(x, x) n = Div(z, z) y = Cast<to = 6>(n)",
}
OTHERS = {
    "nan": f"{NAN} y = Neg(f)",
    "integer-power": "n = Neg(x) i = Cast<to = 6>(n) a = Abs(i) p = Pow(a, a) y = Neg(p)",
    # onnxruntime writes the new statistics over `w`, which is also the scale and the bias.
    "training": "w = Constant<value = float[1] {2}>() "
    "y, m, v = BatchNormalization<training_mode = 1>(x, w, w, w, w)",
    "float8": "b = Mul(x, large) y = Cast<to = 17, saturate = 0>(b)",
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wrong")
    graphs = {f"{name}.onnx": f"{HEAD} {{ {body} }}" for name, body in (PILE | OTHERS).items()}
    graphs["float8.onnx"] = '<ir_version: 9, opset_import: ["" : 19]>' + graphs["float8.onnx"]
    write_models(Settings(home=SHARED_HOME), TVM[1], folder / "pile", graphs)
    (folder / "others").mkdir()
    for name in OTHERS:
        (folder / f"pile/{name}.onnx").rename(folder / f"others/{name}.onnx")
    return folder


@pytest.fixture(scope="module")
def results(models):
    ran = lab_in(models)("run", "pile", "others", *TVM, "--json").json
    return {x["case"].removesuffix(".onnx"): x for x in ran}


def test_one_bug_is_one_group_beside_a_mask_or_at_a_small_scale(results):
    causes = {results[name]["cause"] for name in ("alone", "masked", "small")}
    assert causes == {"wrong result in Resize with antialias: the values"}
    assert results["masked"]["operator"] == "Resize" and results["masked"]["max_error"] > 1


def test_two_bugs_in_one_operator_are_two_groups(results):
    assert results["cubic"]["operator"] == "Resize"
    assert results["cubic"]["cause"] != results["alone"]["cause"]


@pytest.mark.parametrize("name", ["cancels", "half", "undefined"])
def test_rounding_and_undefined_behaviour_pass(results, name):
    assert results[name]["verdict"] == "passed"
    assert results[name]["compile_seconds"] > results[name]["latency_seconds"] > 0


@pytest.mark.parametrize(
    ("name", "category", "operator"),
    [
        ("nan", "wrong result", "Sign"),
        ("integer-power", "compile error", "Pow"),
        ("float8", "wrong result", "Cast"),
    ],
)
def test_a_failure_is_traced_to_its_node(results, name, category, operator):
    assert (results[name]["category"], results[name]["operator"]) == (category, operator)


def test_a_reference_that_overwrites_its_inputs_widens_no_tolerance(results):
    result = results["training"]
    assert (result["category"], result["operator"]) == ("wrong result", "BatchNormalization")
    assert result["max_error"] > 1000  # The tolerance is that of rounding.


def test_a_failure_shows_nothing_of_labs_own_source(results):
    for result in (results["masked"], results["integer-power"]):
        with open(result["log"]) as log:
            shown = f"{log.read()} {result['observed']} {result['outcome']}"
        assert not re.search(r"lab_onnx|repro\.py", shown)


def test_both_tolerances_given_are_the_whole_tolerance(models):
    flags = ("--rtol", "0", "--atol", "100", "--json")
    assert lab_in(models)("run", "pile/alone.onnx", *TVM, *flags).json["verdict"] == "passed"


@pytest.mark.slow
def test_a_folder_is_exported_as_one_issue_for_each_bug(lab, models):
    done = lab("export", models / "pile", *TVM, "--no-docker", "-o", "bugs", "--json")
    bugs = done.json["bugs"]
    assert [(len(x["cases"]), x["problem"]) for x in bugs] == [(3, None), (1, None)]
    assert [x["releases"]["0.27.0"] for x in bugs] == ["reproduced"] * 2
    assert "antialias" in (lab.cwd / bugs[0]["path"] / "case/repro.py").read_text()
    assert "Resize" in (lab.cwd / bugs[0]["path"] / "issue.md").read_text().partition("\n")[0]
    assert (lab.cwd / "bugs/index.md").read_text().startswith("# 2 distinct bugs in 7 targets")


@pytest.mark.slow
def test_a_matrix_shows_a_models_figures(models):
    table = lab_in(models)("matrix", "pile/half.onnx", "--tvm", "0.26.0", *TVM).stdout
    for figure in ("compile", "latency", "error"):
        assert re.search(rf"^ +{figure} +\d.* \d", table, re.MULTILINE), table


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["latency", "compile"])
def test_a_models_speed_is_bisected_with_no_script(lab, models, metric):
    ends = ("--good", "0.26.0", "--bad", "0.27.0")
    report = lab("bisect", models / "pile/half.onnx", *ends, "--metric", metric, "--json").json
    assert report["metric"]["before"] > 0 and report["metric"]["after"] > 0
