"""Standard streams that cannot be written. Exit codes 0, 1 and 3 would read as a verdict."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.cli import lab_in

FULL = pytest.param(
    ">/dev/full", marks=pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
)


def run(tmp_path, line, stdout=subprocess.PIPE):
    command = ["sh", "-c", f'exec "$0" -m lab {line}', sys.executable]
    env = lab_in(tmp_path).env
    return subprocess.run(command, env=env, stdout=stdout, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("redirection", [FULL, ">&-"])
@pytest.mark.parametrize("line", ["--help", "schema case"])
def test_lost_output_is_a_fault_of_the_machine(tmp_path, line, redirection):
    ended = run(tmp_path, f"{line} {redirection}")
    assert ended.returncode == 4
    assert ended.stderr.startswith("error: Cannot write to standard output")
    assert len(ended.stderr.splitlines()) == 2


@pytest.mark.parametrize("redirection", [FULL, ">&-"])
def test_an_error_keeps_its_code_whichever_stream_is_lost(tmp_path, redirection):
    no_stdout = run(tmp_path, f"rnu --json {redirection}")
    assert (no_stdout.returncode, len(no_stdout.stderr.splitlines())) == (2, 2)
    no_stderr = run(tmp_path, f"rnu --json <&- 2{redirection}")
    assert (no_stderr.returncode, json.loads(no_stderr.stdout)["error"]["kind"]) == (2, "input")


def test_a_pipe_that_nobody_reads_ends_lab_quietly(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        ended = run(tmp_path, "list", stdout=pipe)
    assert (ended.returncode, ended.stderr) == (141, "")
