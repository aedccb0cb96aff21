import signal
import subprocess
import sys
import uuid
from pathlib import Path

from tests.support.cli import USUAL, finish, wait_for

# The real command, with a container that lasts 3 seconds beyond a run's limit and not 11 minutes.
SHORT = """\
from lab.trial import reruns
reruns.OPEN_SECONDS, reruns.GRACE_SECONDS = 2, 1
import runpy
runpy.run_module("lab", run_name="__main__")
"""


def processes_with(mark):
    """A process of a container is one of this machine too."""
    found = []
    for path in Path("/proc").glob("[0-9]*/comm"):
        try:
            if path.read_text().strip() == mark:
                found.append(path.parent)
        except OSError:
            continue
    return found


def is_running(process):
    try:
        return "zombie" not in (process / "status").read_text()
    except OSError:
        return False


def test_the_container_of_a_frozen_lab_ends_and_the_reduction_goes_on(lab, runtime):
    mark = uuid.uuid4().hex[:12]
    source = (
        "import time\n"
        f"open('/proc/self/comm', 'w').write('{mark}')\n"
        "time.sleep(0.7)\n"
        "raise KeyError('bug')\n"
    )
    flags = [*USUAL, "--runtime", runtime, "--timeout", "5", "--json"]
    pipe = subprocess.PIPE
    argv = [sys.executable, "-c", SHORT, "reduce", str(lab.script(source)), *flags]
    with subprocess.Popen(
        argv, cwd=lab.cwd, env=lab.env, stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            script = wait_for(lambda: processes_with(mark), "the first run")[0]
            parent = (script / "stat").read_text().rpartition(")")[2].split()[1]
            process.send_signal(signal.SIGSTOP)
            wait_for(lambda: not is_running(Path("/proc", parent)), "the deadline", 60)
        finally:
            process.send_signal(signal.SIGCONT)
        done = finish(process, None)
    assert (lab.cwd / done.json["path"] / "repro.py").read_text() == "raise KeyError('bug')\n"
