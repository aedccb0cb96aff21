"""Scripts that need more than their own text, through the real command line."""

import pytest

from tests.support.cli import USUAL

CASE = 'title = "t"\n{}\n[pins]\ntvm = "0.26.0"\npackages = ["onnx", "onnxruntime"]\n'


@pytest.fixture
def run(lab):
    def run(target, *flags, runtime="local"):
        return lab("run", target, *USUAL, "--runtime", runtime, "--json", *flags).json

    return run


def test_modules_come_along_and_data_only_when_given(lab, run):
    lab.script("from . import sizes", "proj/tools/__init__.py")
    lab.script("def load(): return open('data/n.txt').read()", "proj/tools/sizes.py")
    lab.script("7", "proj/data/n.txt")
    lab.script("import tools\nassert tools.sizes.load() == '7'", "proj/main.py")
    result = run("proj/main.py")
    assert (result["verdict"], result["observed"]) == ("failed", None)
    assert "data/n.txt, which it was not given" in result["reason"]
    assert run("proj/main.py", "--file", "proj/data")["verdict"] == "passed"


def test_variables_and_arguments_go_in_and_files_come_back(lab, run, runtime):
    lab.script("given", "in.txt")
    lab.script("", "src/extra.py")
    source = """\
import os, sys, numpy
__import__("extra")
os.mkdir("out")
open("out/seen", "w").write(repr((os.environ["MODE"], os.environ["LAB_DEVICE"], sys.argv[1:])))
"""
    flags = (
        "--env",
        "MODE=a=b '$c",
        "--env",
        "PYTHONPATH=src",
        "--file",
        "in.txt",
        "--file",
        "src",
    )
    arguments = ["--tvm", "two words", "", "--"]
    result = run(lab.script(source), *flags, "--keep", "kept", "--", *arguments, runtime=runtime)
    assert (result["verdict"], result["kept"]) == ("passed", ["kept/out/seen"])
    assert (lab.cwd / "kept/out/seen").read_text() == repr(("a=b '$c", "cpu", arguments))
    assert [path.name for path in (lab.cwd / "kept").iterdir()] == ["out"]


def test_a_case_holds_variables_arguments_links_and_empty_folders(lab, run, runtime):
    lab.script(CASE.format('arguments = ["-n", 3]\nenv = { MODE = "fast" }'), "mine/case.toml")
    lab.script("w", "mine/v1/w.txt")
    (lab.cwd / "mine/latest").symlink_to("v1")
    (lab.cwd / "mine/out").mkdir()
    source = """\
import os, sys
assert (os.environ["MODE"], sys.argv[1:]) == ("fast", ["-n", "3"])
assert (open("latest/w.txt").read(), os.readlink("latest"), os.listdir("out")) == ("w", "v1", [])
"""
    lab.script(source, "mine/repro.py")
    assert run("mine", runtime=runtime)["verdict"] == "passed"


def test_a_file_hides_a_module_as_on_disk_but_is_not_taken_for_a_broken_tvm(lab, run):
    lab.script(CASE.format(""), "mine/case.toml")
    for name in ("json", "numpy"):
        lab.script("MINE = 1", f"mine/{name}.py")
    lab.script("import json, numpy\njson.MINE, numpy.MINE", "mine/repro.py")
    assert run("mine")["verdict"] == "passed"
    (lab.cwd / "mine/json.py").unlink()
    lab.script("import tvm", "mine/repro.py")
    assert "numpy.py hides the package numpy" in run("mine")["error"]["message"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--env", "MODE"), "has no value"),
        (("--env", "A B=1"), "--env"),
        (("--file", "absent.npy"), "no file absent.npy"),
        (("--keep", "."), "not an empty folder"),
    ],
)
def test_a_bad_option_is_refused_by_name(lab, run, flags, cause):
    error = run(lab.script("pass"), *flags)["error"]
    assert error["kind"] == "input"
    assert cause in error["message"]


def test_one_of_tvms_own_tests_is_held_while_tvm_moves(lab, tvm):
    path = "tests/python/relax/test_ops.py"
    old = tvm.commit(
        {
            path: "from sizes import N\ndef test_a(rank): assert rank == N\ndef test_b(): 1 / 0\n",
            "tests/python/relax/sizes.py": "N = 2\n",
            "tests/python/conftest.py": "import pytest\n@pytest.fixture\ndef rank(): return 2\n",
        }
    )
    tvm.commit({"tests/python/relax/sizes.py": "N = 3\n"})
    flags = ("--tvm", "0.26.0", "--runtime", "local", "--repo", tvm.path, "--json", "--test-from")
    assert lab("run", f"{path}::test_a", *flags, old).json["verdict"] == "passed"
    outcome = lab("run", f"{path}::test_a", *flags, "main").json["outcome"]
    assert (outcome["test"], outcome["frames"][0]["file"]) == ("test_a", path)
    assert outcome["statement"] == "def test_a(rank): assert rank == N"


@pytest.mark.parametrize(
    ("conftest", "tvm_version"),
    [
        ('pytest_plugins = ["tvm.testing.plugin"]\n', "0.26.0"),
        ("def pytest_generate_tests(metafunc): import tvm; tvm.gone\n", "0.25.0"),
    ],
)
def test_one_of_tvms_own_tests_runs_on_a_tvm_with_other_plugins(lab, tvm, conftest, tvm_version):
    path = "tests/python/test_size.py"
    test = "import tvm.testing\nsize = tvm.testing.parameter(1, 2)\ndef test_a(size): assert size\n"
    tvm.commit({"conftest.py": conftest, path: test})
    flags = ("--runtime", "local", "--repo", tvm.path, "--test-from", "main", "--json")
    result = lab("run", path, "--tvm", tvm_version, *flags).json
    assert (result["verdict"], len(result["tests"])) == ("passed", 2), result["reason"]


def test_a_script_has_its_own_name_in_its_frames(judged):
    assert judged("def f(): 1 / 0\nf()", name="tb.py").outcome.frames[0].file == "tb.py"


def test_a_death_as_python_exits_says_that_the_script_had_finished(judged):
    result = judged("import atexit, os\natexit.register(os.abort)", {"frames": ["build"]})
    assert result.outcome.headline.endswith("(as Python exited, after the script had finished)")
    assert "after the script had finished" in result.reason
    assert not judged("import os\nos.abort()").outcome.at_exit
