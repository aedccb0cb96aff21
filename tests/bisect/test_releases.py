"""`lab bisect` on TVM's real wheels."""

import json
import re
import signal
from pathlib import Path

import pytest

from tests.support.cli import USUAL, finish, read_until
from tests.support.versions import ENDS, HASTY, VERSION, pair


@pytest.mark.docker
def test_a_removed_api_is_traced_to_its_release(lab):
    script = lab.script("from tvm import relax\nrelax.TensorStructInfo\n")
    done = lab("bisect", script, *ENDS, "--json")

    answer = done.json
    assert (done.code, answer["status"], answer["looking_for"]) == (0, "found", "regression")
    assert pair(answer) == ("0.25.0", "0.26.0")
    assert 0.99 <= answer["confidence"] < 1
    assert [(step["ref"], step["verdict"], step["build"]) for step in answer["steps"]] == [
        ("0.27.0", "reproduced", "wheel"),
        ("0.25.0", "passed", "wheel"),
        ("0.26.0", "reproduced", "wheel"),
    ]
    assert "taken from the bad end: AttributeError" in done.stderr
    assert f"lab bisect {script} --good 0.25.0 --bad 0.27.0" in Path(answer["report"]).read_text()
    assert "<svg" in Path(answer["html"]).read_text()


@pytest.mark.docker
def test_a_reworded_message_hides_the_release_until_a_match_covers_both(lab):
    script = lab.script(
        VERSION + 'words = {26: "cannot lower this loop", 27: "unable to lower this loop"}\n'
        "assert minor not in words, words[minor]\n"
    )
    first = lab("bisect", script, *ENDS, *HASTY, "--json")
    assert (first.code, first.json["status"], pair(first.json)) == (
        3,
        "range",
        ("0.25.0", "0.27.0"),
    )
    assert [point["version"] for point in first.json["candidates"]] == ["0.26.0", "0.27.0"]
    assert "0.26.0 fails another way" in first.json["reason"]

    pattern = first.json["notes"][0].partition("--match ")[2].strip("'")
    again = lab("bisect", script, *ENDS, *HASTY, "--resume", "--match", pattern, "--json")
    assert (again.code, pair(again.json)) == (0, ("0.25.0", "0.26.0"))
    assert "Running" not in again.stderr


@pytest.mark.docker
@pytest.mark.parametrize(
    "stop", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)]
)
def test_a_stopped_search_for_a_fix_resumes_without_repeating_a_run(lab, stop):
    script = lab.script(VERSION + f"assert minor > 26, 'not yet, {stop.name}'\n")
    process = lab.start("bisect", script, "--good", "0.27.0", "--bad", "0.25.0", *HASTY)
    read_until(process, "0.25.0: reproduced (run 3)")
    process.send_signal(stop)
    stopped = finish(process)
    assert stop == signal.SIGKILL or (stopped.code == 130 and "--resume" in stopped.stderr)

    done = lab("bisect", "--resume", "--json")
    assert (done.json["looking_for"], pair(done.json)) == ("fix", ("0.26.0", "0.27.0"))
    saved = int(done.stderr.partition("Resuming with ")[2].split()[0])
    assert saved >= 4
    new_runs = re.findall(r"^  0\.2\d\.0: ", done.stderr, re.MULTILINE)
    assert len(new_runs) == sum(step["runs"] for step in done.json["steps"]) - saved


OTHER_TEST = """
import unittest
class Tests(unittest.TestCase):
    def test_one(self):
        self.assertNotEqual(minor, 26)
    def test_two(self):
        self.assertNotEqual(minor, 27)
unittest.main()
"""
OTHER_COMPARISON = """
import numpy as np
np.testing.assert_allclose(
    [minor == 26], [0])
np.testing.assert_allclose(
    [minor == 27], [0])
"""


@pytest.mark.docker
@pytest.mark.parametrize("script", [OTHER_TEST, OTHER_COMPARISON], ids=["test", "comparison"])
def test_a_release_that_fails_another_check_is_not_named(lab, script):
    answer = lab("bisect", lab.script(VERSION + script), *ENDS, *HASTY, "--json").json
    assert (answer["status"], pair(answer)) == ("range", ("0.25.0", "0.27.0"))
    assert "/compare/" in answer["compare"]


@pytest.mark.docker
def test_a_finished_report_outlives_an_attempt_with_the_engine_gone(lab):
    command = ("bisect", lab.script(VERSION + "assert minor < 26\n"), *ENDS, *HASTY, "--json")
    report = Path(lab(*command).json["report"])
    text = report.read_text()
    assert lab.using(DOCKER_HOST=f"unix://{lab.cwd}/gone.sock")(*command).code == 4
    assert report.read_text() == text
    assert "Running" not in lab(*command, "--resume").stderr


@pytest.mark.docker
def test_a_failure_for_want_of_a_network_is_not_bisected(lab):
    script = (
        "import urllib.request\nif minor > 25: urllib.request.urlopen('http://tvm.invalid/log')"
    )
    answer = lab("bisect", lab.script(VERSION + script), *ENDS, *HASTY, "--json").json
    assert answer["status"] == "no-change"
    assert "http://tvm.invalid/log" in answer["reason"]


@pytest.mark.docker
def test_a_folder_is_bisected_once_for_each_cause(lab):
    for name in ("a", "b"):
        lab.script(VERSION + "if minor > 25: raise KeyError('new')\n", f"many/{name}.py")
    lab.script(VERSION + "if minor > 26: raise KeyError('new')\n", "many/later.py")
    lab.script("raise OSError('always')\n", "many/always.py")
    lab.script("pass\n", "many/fine.py")
    done = lab("bisect", "many", *ENDS, *HASTY, "--json")
    found = {
        tuple(x["cases"]): "both" if x["fails_at_both_ends"] else pair(x["bisect"])[1]
        for x in done.json["groups"]
    }
    assert found == {("a.py", "b.py"): "0.26.0", ("later.py",): "0.27.0", ("always.py",): "both"}
    assert (done.code, done.json["passed"]) == (0, ["fine.py"])


@pytest.mark.docker
def test_swapped_ends_are_no_change(lab):
    done = lab("bisect", lab.script(VERSION + "assert minor > 25\n"), *ENDS)
    assert done.code == 1
    assert "The ends may be swapped" in done.stdout


@pytest.mark.docker
@pytest.mark.slow
def test_an_old_end_that_fails_another_way_may_never_have_worked(lab):
    script = lab.script(VERSION + "assert minor > 25\nraise KeyError('bug')\n")
    done = lab("bisect", script, *ENDS, "--json")
    assert (done.code, done.json["status"]) == (1, "no-change")
    assert "may never have worked" in done.json["reason"]


@pytest.mark.docker
@pytest.mark.slow
def test_a_flaky_failure_is_found_back_from_the_bad_end_with_several_jobs(lab):
    script = lab.script(VERSION + "import random\nassert minor < 27 or random.random() < 0.4\n")
    answer = lab(
        "bisect", script, "--bad", "0.27.0", "--jobs", 2, "--confidence", 0.9999, "--json"
    ).json
    assert pair(answer) == ("0.26.0", "0.27.0")
    assert answer["confidence"] >= 0.9999


@pytest.mark.slow
def test_pre_adds_the_other_wheels(lab):
    lab = lab.using(LAB_RUNTIME="local")
    answer = lab(
        "bisect", lab.script(VERSION + "assert minor < 26\n"), *ENDS, "--pre", *HASTY, "--json"
    ).json
    assert pair(answer) == ("0.25.0.post1", "0.26.0rc0")


@pytest.mark.docker
@pytest.mark.slow
def test_axis_finds_the_ffi_that_stops_tvm_importing(lab):
    ends = ("--good", "0.1.12", "--bad", "0.1.14.post1", "--tvm", "0.25.0")
    done = lab("bisect", lab.script("import tvm\n"), "--axis", "apache-tvm-ffi", *ends, "--json")
    assert (done.code, done.json["axis"], pair(done.json)[0]) == (0, "apache-tvm-ffi", "0.1.12")
    assert pair(done.json)[1].startswith("0.1.13")


@pytest.mark.slow
def test_axis_steps_through_the_minor_versions_of_python(lab):
    lab = lab.using(LAB_RUNTIME="local")
    script = lab.script("import imp\n")
    ends = ("--good", "3.11", "--bad", "3.13", "--tvm", "0.27.0")
    assert pair(lab("bisect", script, "--axis", "python", *ends, *HASTY, "--json").json) == (
        "3.11",
        "3.12",
    )


@pytest.mark.docker
def test_a_metric_that_is_equal_at_both_ends_is_no_change(lab):
    done = lab(
        "bisect", lab.script("print('latency: 1.5 ms')\n"), *ENDS, "--metric", "latency", "--json"
    )
    assert (done.code, done.json["status"]) == (1, "no-change")
    assert (done.json["metric"]["before"], done.json["metric"]["after"]) == (1.5, 1.5)


@pytest.mark.docker
@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "growth"),
    [("memory", "b'x' * (200 << 20)"), ("time", "__import__('time').sleep(2)")],
)
def test_a_growth_is_traced_to_its_release(lab, metric, growth):
    script = lab.script(VERSION + f"if minor > 26:\n    {growth}\n")
    answer = lab("bisect", script, *ENDS, "--metric", metric, "--json").json
    assert (answer["status"], pair(answer)) == ("found", ("0.26.0", "0.27.0"))
    assert answer["metric"]["after"] > 2 * answer["metric"]["before"]


@pytest.mark.docker
@pytest.mark.parametrize("jobs", ["1", "4"])
def test_matrix_shows_scripts_against_releases(lab, jobs):
    lab.script(VERSION + "assert minor < 27\n", "scripts/old.py")
    lab.script(VERSION + "assert minor > 26\n", "scripts/new.py")
    done = lab("matrix", "scripts", *USUAL, "--tvm", "0.27.0", "--jobs", jobs)
    assert [line.split() for line in done.stdout.splitlines()[:3]] == [
        ["case", "0.26.0", "0.27.0"],
        ["new.py", "failed", "passed"],
        ["old.py", "passed", "failed"],
    ]
    assert "Newly broken in 0.27.0 (1):\n    old.py" in done.stdout
    assert "Fixed in 0.27.0 (1):\n    new.py" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--good 0.25.0", "--bad is missing"),
        ("--good 0.26.0 --bad 0.26", "both 0.26.0"),
        ("--good 0.25.0 --bad 0.27.9", "Did you mean 0.27.0"),
        ("--good 0.25.0 --bad 0.27.0 --tvm 0.26.0", "--axis"),
        ("--bad 0.27.0 --metric time", "Add --good"),
        ("--good 0.25.0 --bad 0.27.0 --metric (", "not a regular expression"),
        ("--good 15 --bad 19 --axis llvm --tvm 0.27.0", "comes as a wheel"),
        ("--good main --bad 2.0 --axis numpy --tvm 0.27.0", "'main' is not a version"),
        ("--good 1.26.4 --bad 2.0.99 --axis numpy --tvm 0.27.0", "numpy 2.0.99 has no wheel"),
    ],
)
def test_bad_input_is_explained(lab, arguments, words):
    done = lab("bisect", lab.script("pass\n"), *arguments.split(), "--json")
    assert done.code == 2
    assert words in json.dumps(done.json["error"])
