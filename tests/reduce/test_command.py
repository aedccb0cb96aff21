import signal
from pathlib import Path

import pytest

from tests.support.cli import USUAL, finish, wait_for
from tests.support.onnx_models import chain, checked_text, write_model

pytestmark = pytest.mark.docker
TVM = "0.26.0"
# No import of TVM, so that a run takes milliseconds.
NOISE = "".join(f"print({n})\n" for n in range(20))


def test_a_script_shrinks_to_its_own_failure_and_the_original_stays(lab):
    # Without its second line it fails too, but in another way.
    source = f"table = {{}}\ntable[1] = 0\n{NOISE}print(1 / table[1])\n{NOISE}"
    script = lab.script(source)
    done = lab("reduce", script, *USUAL, "--json").json
    assert done["files"] == [{"file": "repro.py", "unit": "lines", "before": 43, "after": 3}]
    reduced = lab.cwd / done["path"]
    assert (reduced / "repro.py").read_text() == "table = {}\ntable[1] = 0\nprint(1 / table[1])\n"
    assert script.read_text() == source
    assert lab("run", reduced, "--json").json["verdict"] == "reproduced"
    assert lab("reduce", script, *USUAL).code == 2


def test_a_read_only_case_is_reduced(lab):
    lab.script('title = "Mine"', "mine/case.toml")
    lab.script("print(1)\n1 / 0\n", "mine/repro.py").chmod(0o444)
    done = lab("reduce", "mine", *USUAL, "--runtime", "local", "--json").json
    assert (lab.cwd / done["path"] / "repro.py").read_text() == "1 / 0\n"


def test_a_script_that_passes_is_not_reduced(lab):
    done = lab("reduce", lab.script("pass"), *USUAL)
    assert (done.code, "passes" in done.stderr) == (3, True)
    assert not (lab.cwd / "script-reduced").exists()


@pytest.mark.parametrize("runtime", ["docker", "local"])
def test_a_script_that_stops_its_parent_does_not_hang_the_reduction(lab, runtime):
    source = (
        "import os, signal\n"
        "target = None\n"
        "if 'target' not in dir(): os.kill(os.getppid(), signal.SIGSTOP)\n"
        "raise KeyError(target)\n"
    )
    flags = ["--timeout", "2", "--runtime", runtime, "--json"]
    done = lab("reduce", lab.script(source), *USUAL, *flags).json
    reduced = lab.cwd / done["path"] / "repro.py"
    assert reduced.read_text() == "target = None\nraise KeyError(target)\n"


def test_an_interrupt_keeps_the_best_so_far(lab):
    source = f"import time\ntime.sleep(0.5)\n{NOISE}1 / 0\n{NOISE * 2}"
    process = lab.start("reduce", lab.script(source), *USUAL)
    best = lab.cwd / "script-reduced" / "repro.py"
    wait_for(lambda: best.exists() and best.read_text() != source, "a first result")
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert (done.code, "script-reduced" in done.stderr) == (130, True)
    assert len(best.read_text()) < len(source)
    assert lab("run", best.parent, "--json").json["verdict"] == "reproduced"


def test_a_model_shrinks_in_nodes_and_sizes_and_stays_valid(lab, settings):
    model = write_model(settings, TVM, lab.cwd / "m.onnx", chain(6, "Celu", 3))
    done = lab("reduce", model, "--tvm", TVM, "--json").json
    assert done["files"] == [{"file": "model.onnx", "unit": "nodes", "before": 6, "after": 1}]
    text = checked_text(settings, TVM, lab.cwd / done["path"] / "model.onnx")
    assert "(float[1,1,1] v3) => (float[1,1,1] v4)" in text
    assert "Celu (v3)" in text


@pytest.mark.slow
def test_a_model_that_the_cases_own_script_feeds_keeps_its_inputs(lab, settings):
    lab.script(
        "import onnx\nfrom tvm.relax.frontend.onnx import from_onnx\n"
        "from_onnx(onnx.load('net.onnx'))\n",
        "case/repro.py",
    )
    lab.script('title = "t"', "case/case.toml")
    write_model(settings, TVM, lab.cwd / "case/net.onnx", chain(6, "Celu", 3))
    done = lab("reduce", "case", *USUAL, "--json").json
    assert done["files"][1]["after"] == 1
    assert "v0) =>" in checked_text(settings, TVM, lab.cwd / done["path"] / "net.onnx")


@pytest.mark.slow
def test_a_wrong_result_among_fifty_nodes(lab, settings):
    graph = chain(50, "LpPool<kernel_shape=[3], p=3, pads=[1,1]>", 22)
    model = write_model(settings, TVM, lab.cwd / "m.onnx", graph)
    done = lab("reduce", model, "--tvm", "0.25.0", "--json").json
    assert done["files"][0]["after"] == 1
    assert "LpPool" in checked_text(settings, TVM, lab.cwd / done["path"] / "model.onnx")
    assert lab("run", done["path"], "--json").json["verdict"] == "reproduced"


@pytest.mark.slow
def test_a_hundred_lines(lab):
    script = lab.script(Path(__file__).with_name("long_script.txt").read_text())
    done = lab("reduce", script, *USUAL, "--json").json
    assert (done["files"][0]["before"], done["files"][0]["after"] <= 20) == (100, True)
    assert lab("run", done["path"], "--json").json["verdict"] == "reproduced"
