"""How a script ends, as the real harness sees it in both runtimes."""

import pytest

from tests.support.cli import USUAL


@pytest.fixture
def run(lab, runtime):
    def run(source, *flags):
        return lab("run", lab.script(source), *USUAL, "--runtime", runtime, "--json", *flags).json

    return run


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import sys; sys.exit(0)", {"kind": "ok", "exit_code": 0}),
        ("import sys; sys.exit(139)", {"kind": "exit", "exit_code": 139, "signal": None}),
        ("import os; os._exit(137)", {"kind": "exit", "exit_code": 137}),
        ("import os; os.kill(os.getpid(), 9)", {"kind": "signal", "signal": "SIGKILL"}),
        ("import atexit, os; atexit.register(os.abort)", {"kind": "signal", "type": "SIGABRT"}),
        ("import ctypes; c = ctypes.CDLL(None); c.on_exit(c.abort, None)", {"type": "SIGABRT"}),
        ("x = 1\nraise KeyError(x)", {"type": "KeyError", "statement": "raise KeyError(x)"}),
        ("def f(:", {"kind": "exception", "type": "SyntaxError"}),
        ("input()", {"type": "EOFError"}),
    ],
)
def test_each_ending_is_told_from_the_others(run, source, expected):
    outcome = run(source)["outcome"]
    assert {name: outcome[name] for name in expected} == expected


def test_a_segfault_shows_python_frames_and_tvms_native_ones(lab, runtime):
    result = lab("run", "case-20191", "--runtime", runtime, "--json").json
    outcome = result["outcome"]
    assert (result["verdict"], outcome["signal"]) == ("reproduced", "SIGSEGV")
    assert outcome["frames"][0]["file"] == "repro.py"
    assert outcome["frames"][-1]["function"].endswith("StorageObj::AllocTensor")
    with open(result["log"]) as log:
        assert "Segfault encountered" in log.read()  # TVM's own handler has still had its turn.


def test_a_wrong_result_that_exits_0_can_be_matched(run):
    assert run("print('got 3, wanted 4')", "--match", r"^got \d")["verdict"] == "reproduced"
    assert run("print('fine')", "--match", r"^got \d")["verdict"] == "passed"


def test_the_sandbox_causes_no_failure_of_its_own(run):
    source = """
import getpass, multiprocessing, os, subprocess, tempfile
import numpy as np
import tvm
from tvm import te

def double(x):
    return 2 * x

if __name__ == "__main__":
    getpass.getuser()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(double, [1]) == [2]
    with open("/dev/shm/room", "wb") as file:
        file.write(bytes(100 << 20))
    os.remove("/dev/shm/room")
    a = te.placeholder((4,), name="a")
    b = te.compute((4,), lambda i: a[i] + 1, name="b")
    built = tvm.compile(te.create_prim_func([a, b]).with_attr("global_symbol", "f"), target="llvm")
    for folder in (".", os.path.expanduser("~"), tempfile.gettempdir()):
        path = os.path.abspath(os.path.join(folder, "f.so"))
        built.export_library(path)
        out = tvm.runtime.tensor(np.zeros(4, "float32"))
        tvm.runtime.load_module(path)["f"](tvm.runtime.tensor(np.ones(4, "float32")), out)
        assert list(out.numpy()) == [2] * 4
"""
    result = run(source)
    assert result["verdict"] == "passed", result["outcome"]


def test_the_standard_library_is_not_compiled_again_on_each_run(judged, runtime):
    source = (
        "import subprocess, sys\n"
        "subprocess.call([sys.executable, '-v', '-c', 'import json, argparse'])\n"
    )
    printed = judged(source, runtime=runtime).output()
    assert "argparse" in printed and "bytecode is stale" not in printed
