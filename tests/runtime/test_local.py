"""Faults of the machine that the local runtime has no engine to keep away."""

import os
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from lab.errors import MachineError
from lab.runtime.local import LocalRuntime
from lab.runtime.protocol import Base, Job, Layer, execute
from lab.settings import Settings
from tests.support.cli import ROOT, USUAL, finish, read_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the local runtime needs Linux")
FILL = 'mkdir "$LAB_LOW/bin"; echo "exit 0" >"$LAB_LOW/bin/tool"; chmod +x "$LAB_LOW/bin/tool"'
LOW = Layer("low", Base(""), FILL, "", dict)
TOP = Layer("top", LOW, "tool", "", dict)


def overwrite(tool):
    tool.write_text("exit 1\n")
    os.utime(tool, (0, tool.stat().st_mtime + 5))


DAMAGES = {
    "removed": Path.unlink,
    "truncated": lambda tool: tool.write_text(""),
    "overwritten": overwrite,
    "not executable": lambda tool: tool.chmod(0o644),
    "added to": lambda tool: tool.with_name("sh").touch(),
}


@pytest.fixture
def local(tmp_path):
    return LocalRuntime(Settings(home=tmp_path))


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_job_on_a_damaged_layer_is_an_error_and_the_next_is_whole(local, damage):
    local.ensure(TOP)
    damage(Path(local.locate(LOW), "bin/tool"))
    with pytest.raises(MachineError, match="damaged"):
        execute(local, Job(TOP, "tool"))
    local.ensure(TOP)
    assert execute(local, Job(TOP, "tool")).code == 0


def test_nothing_is_built_on_a_damaged_layer(local):
    local.ensure(LOW)
    Path(local.locate(LOW), "bin/tool").unlink()
    local.ensure(TOP)
    assert execute(local, Job(TOP, "tool")).code == 0


def test_a_layer_whose_mark_lists_nothing_is_built_again(local):
    local.ensure(TOP)
    for name in (".complete", "bin/tool"):  # as after a power cut
        Path(local.locate(LOW), name).write_text("")
    local.ensure(TOP)
    assert Path(local.locate(LOW), "bin/tool").read_text() == "exit 0\n"


def test_a_host_with_too_old_a_glibc_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.17"))
    with pytest.raises(MachineError, match=r"glibc 2\.17"):
        LocalRuntime(Settings(home=tmp_path))


STOPS_ITSELF = """
import os, signal, threading, time
from lab.runtime.owner import deadline
expired = threading.Event()
with deadline(1.5, lambda: None, expired):
    os.kill(os.getpid(), signal.SIGSTOP)
    time.sleep(0.1)
    print(expired.is_set(), expired.wait(60))
"""


def test_a_time_limit_does_not_count_the_time_that_lab_was_stopped():
    command = [sys.executable, "-c", STOPS_ITSELF]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        time.sleep(2)
        process.send_signal(signal.SIGCONT)
        assert process.stdout.read() == "False True\n"


@pytest.mark.parametrize("pause", [6, pytest.param(28, marks=pytest.mark.slow)])
def test_ctrl_z_and_fg_are_no_timeout(lab, pause):
    """The script prints more than the pipes to the stopped lab hold."""
    script = lab.script("import time\ntime.sleep(1.5)\nprint('x' * 900_000)")
    process = lab.start("run", script, *USUAL, "--runtime", "local", "--timeout", 4, "--json")
    read_until(process, "Running")
    time.sleep(1)
    os.killpg(process.pid, signal.SIGSTOP)  # With no terminal, SIGTSTP would be ignored.
    time.sleep(pause)
    os.killpg(process.pid, signal.SIGCONT)
    assert finish(process).json["verdict"] == "passed"
