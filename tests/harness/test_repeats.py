"""Repeated runs share a container only while nothing in it shows that they do."""

import re

import pytest

from lab.case.lookup import find_case
from lab.trial import Trial, prepare_trial
from lab.trial.harness import Invocation
from lab.trial.reruns import warm_container
from tests.support.cli import USUAL

pytestmark = pytest.mark.docker

PREAMBLE = "import ctypes, os, socket, time\nprint(socket.gethostname(), id(object()))\n"
# Each fails if an earlier run has done the same.
ERASED = {
    "a file in the working folder": "open('mine', 'x')",
    "a cache in the home folder": "os.makedirs(os.path.expanduser('~/.cache/tvm'))",
    "a process": (
        "held = socket.socket(socket.AF_UNIX); held.bind('\\0name'); os.fork() or time.sleep(600)"
    ),
}
LASTING = {
    "a read-only folder": "os.mkdir('/tmp/a'); open('/tmp/a/b', 'x'); os.chmod('/tmp/a', 0o500)",
    "shared memory": "open('/dev/shm/mine', 'x')",
    "a System V segment": "assert ctypes.CDLL(None).shmget(7, 4096, 0o3600) >= 0",
    "a port that is still closing": (
        "server = socket.socket(); server.bind(('127.0.0.1', 9090)); server.listen()\n"
        "client = socket.create_connection(('127.0.0.1', 9090)); server.accept()[0].close()"
    ),
    "an edit of the case's own files": "open(os.environ['LAB_INPUT'] + '/case/mine', 'x')",
}


@pytest.mark.parametrize("trace", [*ERASED, *LASTING])
def test_a_run_sees_nothing_of_the_one_before(settings, trace):
    script = {"run.py": (PREAMBLE + (ERASED | LASTING)[trace]).encode()}
    prepared = prepare_trial(Trial(find_case("case-20117", settings)), settings)
    with warm_container(prepared) as container:
        runs = [container.run(Invocation(["run.py"], script)) for _ in range(2)]
    assert [run.ending.code for run in runs] == [0, 0], runs[-1].output
    containers, addresses = map(set, zip(*(run.output.split() for run in runs), strict=True))
    assert len(containers) == (1 if trace in ERASED else 2)
    assert len(addresses) == 2


def test_a_bisect_repeats_each_release_in_one_container(lab):
    source = "import importlib.metadata as m, socket\nprint('host', socket.gethostname())\n"
    script = lab.script(source + "assert m.version('apache-tvm') != '0.26.0'\n")
    done = lab("bisect", script, *USUAL[2:], "--good", "0.27.0", "--bad", "0.26.0", "--json")
    newest = max((lab.home / "bisects").glob("script*"), key=lambda path: path.stat().st_mtime)
    hosts = re.findall(r"host (\w+)", "".join(x.read_text() for x in newest.rglob("runs/*.log")))
    assert done.code == 0 and (len(hosts), len(set(hosts))) == (11, 4)
