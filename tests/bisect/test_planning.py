"""A probe is planned once, and the plan that a bisect saves is the one that ran."""

import json
from pathlib import Path

import pytest

from tests.support.cluster import Cluster
from tests.support.versions import ENDS, VERSION

pytestmark = pytest.mark.docker

# Python imports this at start. It logs each spec that is planned or installed, and changes nothing.
SPY = """
import json, os, sys, threading

def spy(frame, event, value):
    code = frame.f_code
    if event == "return" and code.co_name in ("plan_resolved", "prepare") and value is not None:
        entry = [code.co_name, value.spec.key, value.setup.ref, os.getpid()]
        with open(os.environ["SPY_LOG"], "a") as log:
            print(json.dumps(entry), file=log)

sys.setprofile(spy)
threading.setprofile(spy)
"""


@pytest.mark.parametrize("where", ["here", "threads", "dask"])
def test_each_probe_is_planned_once_and_runs_as_planned(lab, where):
    lab.script(SPY, "spy/sitecustomize.py")
    log = lab.cwd / "spy.log"
    lab = lab.using(SPY_LOG=log, PYTHONPATH=f"{lab.cwd / 'spy'}:{lab.env['PYTHONPATH']}")
    script = lab.script(VERSION + f"assert minor < 26, '{where}'\n")
    with Cluster(lab) as cluster:
        flags = ["--jobs", "2"] if where == "threads" else []
        if where == "dask":
            flags = ["--scheduler", cluster.start()]
            worker = cluster.add_worker("a")[1]
        answer = lab("bisect", script, *ENDS, "--confidence", "0.9", *flags, "--json").json

    assert answer["status"] == "found"
    calls = [json.loads(line) for line in log.read_text().splitlines()]
    planned = [(ref, key) for name, key, ref, _ in calls if name == "plan_resolved"]
    ran = {(ref, key) for name, key, ref, _ in calls if name == "prepare"}
    saved = Path(answer["report"]).parent.glob("**/runs/*.json")
    runs = [json.loads(path.read_text())["run"] for path in saved]
    assert len(runs) > len(planned)
    assert sorted(ref for ref, _ in planned) == ["0.25.0", "0.26.0", "0.27.0"]
    assert set(planned) == ran == {(run["ref"], run["spec"]) for run in runs}
    if where == "dask":
        assert {name for name, _, _, process in calls if process == worker.pid} == {"prepare"}
