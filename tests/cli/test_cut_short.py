"""A batch or a bisect that is stopped loses nothing that it had finished."""

import os
import random
import signal
import time
from xml.etree import ElementTree

import pytest

from tests.support.cli import USUAL, finish, read_until
from tests.support.versions import ENDS, HASTY, VERSION, pair

pytestmark = pytest.mark.docker
MOMENTS = [3, pytest.param(50, marks=pytest.mark.slow)]


def outcomes(junit):
    """What each test case holds: nothing, a failure or a skip."""
    cases = ElementTree.parse(junit).iter("testcase")
    return [next((x.tag for x in case if x.tag != "system-out"), None) for case in cases]


@pytest.fixture
def batch(lab):
    lab.script("pass", "many/a.py")
    lab.script("import time\ntime.sleep(600)", "many/b.py")
    lab.script("pass", "many/c.py")
    return ("run", "many", *USUAL, "--junit", lab.cwd / "junit.xml")


def test_sigterm_leaves_junit_with_the_results_so_far(lab, batch):
    process = lab.using(GITHUB_STEP_SUMMARY=lab.cwd / "summary.md").start(*batch)
    read_until(process, "Running b.py")
    process.send_signal(signal.SIGTERM)
    assert finish(process).code == 130
    first, *rest = outcomes(batch[-1])
    assert first is None and len(rest) == 2 and None not in rest
    assert "a.py" in (lab.cwd / "summary.md").read_text()


def test_a_closed_pipe_leaves_junit_with_the_results_so_far(lab, batch):
    process = lab.start(*batch)
    process.stdout.close()
    assert process.wait() == 128 + signal.SIGPIPE
    process.stderr.close()
    assert outcomes(batch[-1])[0] is None


def test_a_file_for_ci_that_cannot_be_written_is_refused_before_any_run(lab, batch):
    blocked = lab.script("", "file") / "out"
    for done in (lab(*batch[:-1], blocked), lab.using(GITHUB_STEP_SUMMARY=blocked)(*batch)):
        assert (done.code, "cannot be written" in done.stderr) == (2, True)
        assert "Running" not in done.stderr


def killed(lab, command, seconds):
    process = lab.start(*command)
    time.sleep(seconds)
    os.killpg(process.pid, signal.SIGKILL)
    return finish(process)


def timed(lab, command):
    lab(*command)  # which may have to install
    started = time.monotonic()
    return lab(*command), time.monotonic() - started


@pytest.mark.parametrize("moments", MOMENTS)
def test_a_batch_can_be_killed_at_any_moment(lab, moments):
    lab.script("pass", "many/a.py")
    lab.script("raise KeyError", "many/b.py")
    command, chance = ("run", "many", *USUAL, "--junit", "junit.xml"), random.Random(0)
    whole, seconds = timed(lab, command)
    for _ in range(moments):
        killed(lab, command, chance.uniform(0, seconds))
        assert len(outcomes(lab.cwd / "junit.xml")) == 2
        again = lab(*command)
        assert (again.code, again.stdout.splitlines()[-1]) == (whole.code, "1 passed, 1 failed")


@pytest.mark.parametrize("moments", MOMENTS)
def test_a_bisect_can_be_killed_at_any_moment_and_repeats_no_finished_run(lab, moments):
    def command(number):
        script = lab.script(f"{VERSION}assert minor < 27  # {lab.cwd} {number}\n")
        return ("bisect", script, "--good", "0.26.0", *ENDS[2:], *HASTY, "--json")

    whole, seconds = timed(lab, command(-1))
    runs, chance = sum(step["runs"] for step in whole.json["steps"]), random.Random(0)
    for number in range(moments):
        told = killed(lab, command(number), chance.uniform(0, seconds)).stderr
        again = lab(*command(number), "--resume")
        assert pair(again.json) == ("0.26.0", "0.27.0")
        assert again.stderr.count("Running") <= runs - told.count("\n  0.2")
