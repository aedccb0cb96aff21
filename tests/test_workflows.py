import os
import re
import subprocess

import pytest
import yaml

from tests.support import tools
from tests.support.cli import ROOT

WORKFLOWS = sorted(ROOT.glob(".github/workflows/*.yml"))


def test_actionlint_passes(settings):
    env = os.environ | {"PATH": f"{tools.actionlint_folder(settings)}:{os.environ['PATH']}"}
    linted = subprocess.run(["actionlint", *WORKFLOWS], cwd=ROOT, env=env, capture_output=True)
    assert (linted.returncode, linted.stdout + linted.stderr) == (0, b"")


@pytest.mark.parametrize(
    "path", [*WORKFLOWS, *ROOT.glob(".github/actions/*/action.yml")], ids=lambda p: p.name
)
def test_no_expression_is_spliced_into_a_shell_line(path):
    document = yaml.safe_load(path.read_text())
    jobs = document["jobs"].values() if "jobs" in document else [document["runs"]]
    assert [step for job in jobs for step in job["steps"] if "${{" in step.get("run", "")] == []


def test_only_the_repositorys_own_events_reach_a_self_hosted_runner():
    self_hosted = [path for path in WORKFLOWS if "self-hosted" in path.read_text()]
    assert self_hosted
    for path in self_hosted:
        events = yaml.safe_load(path.read_text())[True]  # YAML reads the key `on` as true
        assert set(events) <= {"schedule", "workflow_dispatch"}


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_what_a_job_saves_is_saved_even_when_its_work_runs_out_of_time(path):
    """A job that reaches its limit, 360 minutes by default, is cancelled. A step only fails."""
    for job in yaml.safe_load(path.read_text())["jobs"].values():
        steps = job["steps"]
        saving = [s for s in steps if re.search("cache/save|upload-artifact", s.get("uses", ""))]
        working = [
            step
            for step in steps
            if re.search(r"lab (bisect|confirm|prebuild)|actions/run", str(step.get("run", step)))
        ]
        for step in working if saving else ():
            assert step.get("timeout-minutes", 360) <= job.get("timeout-minutes", 360) - 15
        assert all("always()" in step.get("if", "") for step in saving)


def test_the_nightly_parts_together_are_all_the_tests():
    job = yaml.safe_load((ROOT / ".github/workflows/nightly.yml").read_text())["jobs"]["slow"]
    *folders, rest = job["strategy"]["matrix"]["tests"]
    assert rest.split() == ["tests", *(f"--ignore={folder}" for folder in folders)]
