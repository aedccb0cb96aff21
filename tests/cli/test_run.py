"""`lab run` and its neighbours, on a real wheel."""

import os
import pty
import subprocess
import sys

import jsonschema
import pytest

from tests.support import engine
from tests.support.cli import USUAL

pytestmark = pytest.mark.docker
CASE = """\
title = "Mine"
pins = {tvm = "0.26.0", packages = ["onnx", "onnxruntime"]}
signature.type = "KeyError"
"""


def test_a_bundled_case_reproduces_and_reports_what_really_ran(lab):
    ended = lab("run", "20117", "--json")
    result, inside = ended.json, ended.json["environment"]
    assert (ended.code, result["verdict"], result["expected"]) == (0, "reproduced", "reproduced")
    assert (result["outcome"]["kind"], result["outcome"]["type"]) == ("exception", "TypeError")
    assert inside["tvm"] == {"version": "0.26.0", "commit": "c7b458e94", "built_from": "c7b458e94"}
    assert (inside["runtime"], inside["llvm"]) == ("docker", "22")
    assert inside["packages"]["apache-tvm-ffi"] == "0.1.13.post3"
    jsonschema.validate(result, lab("schema", "result").json)


def test_it_passes_as_expected_on_the_release_with_its_fix(lab):
    ended = lab("run", "case-20117", "--tvm", "0.27.0")
    assert ended.code == 0
    assert ended.stdout.startswith("passed  case-20117 on TVM 0.27.0, as expected")


def test_a_second_case_with_the_same_pins_needs_no_network_and_installs_nothing(lab):
    first = lab("run", "case-20117", "--json")
    second = lab("run", lab.script("import onnx, onnxruntime"), *USUAL[:2], "--offline", "--json")
    assert second.json["environment"] == first.json["environment"]
    assert second.stderr == "Running script.py on TVM 0.26.0\n"


def test_with_no_engine_only_a_bundled_case_leaves_docker(lab):
    lab = lab.using(DOCKER_HOST=engine.NO_ENGINE)
    bundled = lab("run", "case-20117", "--json")
    assert (bundled.code, bundled.json["environment"]["runtime"]) == (0, "local")
    assert "--runtime local" in bundled.stderr
    for target in ([lab.script("pass"), *USUAL], ["case-20117", "--runtime", "docker"]):
        refused = lab("run", *target, "--json")
        assert (refused.code, refused.json["error"]["kind"]) == (4, "engine")
        assert "systemctl start docker" in refused.json["error"]["advice"]


def test_another_verdict_than_the_expected_one_exits_1(lab):
    lab.script(CASE, "mine/case.toml")
    lab.script("raise ValueError", "mine/repro.py")
    ended = lab("run", "mine")
    assert ended.code == 1
    assert "the type is ValueError, not KeyError" in ended.stdout
    assert lab("run", "mine", "--expect", "failed").code == 0


@pytest.mark.parametrize("size", [1 << 20, 3 << 20])
def test_a_run_gets_the_cases_files_whole(lab, size):
    lab.script(CASE, "mine/case.toml")
    lab.script("x" * size, "mine/data/é.bin")
    lab.script(f"assert open('data/é.bin').read() == 'x' * {size}", "mine/repro.py")
    assert lab("run", "mine", "--json").json["verdict"] == "passed"


def test_a_guessed_signature_is_one_until_it_has_reproduced(lab):
    lab.script(CASE + "signature.guess = true\n[variants.other]", "cases/mine/case.toml")
    lab.script("raise KeyError", "cases/mine/repro.py")
    assert lab("run", "mine", "--variant", "other").code == 0
    assert lab("list", "mine", "--json").json[0]["last_verdict"] is None
    assert "(a guess)" in lab("show", "mine").stdout
    assert "(a guess)" not in lab("run", "mine").stdout + lab("show", "mine").stdout
    assert lab("list", "mine", "--json").json[0]["last_verdict"] == "reproduced"


def test_an_unfixed_case_that_passes_elsewhere_is_fixed_only_once_its_failure_was_seen(lab):
    lab.script(CASE, "mine/case.toml")
    lab.script("import tvm\n{'0.27.0': 1}[tvm.__version__]", "mine/repro.py")
    unproven = lab("run", "mine", "--tvm", "0.27.0").stdout
    assert "never seen" in unproven and "fixed" not in unproven
    assert lab("run", "mine").stdout.startswith("reproduced")
    ended = lab("run", "mine", "--tvm", "0.27.0")
    assert ended.code == 0
    assert "looks fixed" in ended.stdout
    assert "lab bisect mine --good 0.27.0 --bad 0.26.0" in ended.stdout


def test_one_reproduction_among_repeats_is_enough(lab):
    script = lab.script("import os\nprint('HEADS' if os.urandom(1)[0] % 2 else 'tails')")
    flags = ("--match", "HEADS", "--repeat", 24, "--runtime", "local", "--json")
    result = lab("run", script, *USUAL, *flags).json
    assert (result["verdict"], result["runs"]) == ("reproduced", 24)
    assert 0 < result["reproductions"] < 24


@pytest.fixture
def fuzzed(lab):
    for n in range(3):
        lab.script(f"size = {n + 7}\nraise ValueError(f'bad size {{size}}')", f"fuzz/{n}.py")
    lab.script("raise KeyError", "fuzz/deep/other.py")
    lab.script("pass", "fuzz/fine.py")
    return "fuzz"


def test_a_folders_failures_are_grouped_by_signature(lab, fuzzed):
    ended = lab("run", fuzzed, *USUAL, "--jobs", 2)
    groups = ended.stdout.partition("Failures by signature:\n")[2].splitlines()
    assert ended.code == 0
    assert groups[0].startswith("   3  ValueError")
    assert groups[1].strip() == "0.py, 1.py, 2.py"
    assert groups[3].startswith("   1  KeyError")
    assert ended.stdout.endswith("4 failed, 1 passed\n")


def test_shards_divide_the_targets_and_a_broken_one_stops_no_other(lab, fuzzed, tmp_path):
    lab.script("title = ", "fuzz/broken/case.toml")
    lab = lab.using(GITHUB_STEP_SUMMARY=tmp_path / "summary.md")
    shards = [lab("run", fuzzed, *USUAL, "--shard", f"{n}/2", "--json") for n in (1, 2)]
    names = sorted(result["case"] for shard in shards for result in shard.json)
    assert names == ["0.py", "1.py", "2.py", "broken", "fine.py", "other.py"]
    assert [shard.code for shard in shards] == [0, 2]
    assert (tmp_path / "summary.md").read_text().count("### lab:") == 2


@pytest.mark.slow
def test_a_built_image_runs_the_case_without_lab(lab):
    image = lab("build", "case-20117", "--json").json["image"]
    container = engine.client().containers.run(image, detach=True, network_mode="none")
    code, printed = container.wait()["StatusCode"], container.logs()
    container.remove()
    engine.client().images.remove(image)
    assert code == 1
    assert b"TypeError: only integer scalar arrays" in printed


def test_a_shell_takes_a_script_on_its_input(lab, runtime):
    ended = lab(
        "shell", "case-20117", "--runtime", runtime, stdin="ls repro.py; g++ -dumpversion; exit 7"
    )
    assert (ended.code, ended.stdout[:11]) == (7, "repro.py\n13")


def on_a_terminal(lab, *args, typed=b""):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "lab", *map(str, args)]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, cwd=lab.cwd, env=lab.env | {"TERM": "xterm"}, **streams):
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
                if typed and b"lab$ " in shown:
                    os.write(ours, typed)
                    typed = b""
        except OSError:  # how a terminal says that its other end has closed
            pass
    return shown


def test_a_shell_on_a_terminal_is_interactive(lab):
    assert b"42" in on_a_terminal(
        lab, "shell", "case-20117", typed=b"test -t 0 && expr 6 \\* 7; exit\n"
    )


def test_colour_is_for_terminals_and_no_color_turns_it_off(lab):
    run = ("run", lab.script("pass"), *USUAL)
    assert b"\x1b[32m\x1b[1mpassed" in on_a_terminal(lab, *run)
    assert b"\x1b[32m" not in on_a_terminal(lab.using(NO_COLOR=1), *run)
