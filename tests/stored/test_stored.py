"""What earlier releases stored still opens.

Each tar file holds what the release of that commit wrote for these commands, in the local runtime:

    lab bisect version.py --good 0.26.0 --bad 0.27.0 --confidence 0.5
    lab import report.md --output imported && lab lock imported && lab run imported
    lab run case-20117
    lab reduce model.onnx --tvm 0.26.0 --output reduced
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from lab import Result, load_case
from lab.bisect.journal import open_journal
from lab.case.lock import Lock, read_locks
from lab.case.onnx import is_model
from tests.support.cli import SHARED_HOME
from tests.support.versions import HASTY, pair

BISECT = ("bisect", "version.py", "--good", "0.26.0", "--bad", "0.27.0", *HASTY, "--resume")


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda x: x.name[:7])
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    shutil.copytree(tmp_path / "work", tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.fixture
def upgraded_lab(lab, stored):
    """Today's lab on the old state. It borrows only downloads and installed layers."""
    for name in ("downloads", "index", "local", "mutex"):
        (SHARED_HOME / name).mkdir(parents=True, exist_ok=True)
        (stored / "home" / name).symlink_to(SHARED_HOME / name)
    return lab.using(LAB_HOME=stored / "home", LAB_RUNTIME="local")


def test_cases_and_their_locks_open(stored):
    imported, reduced = load_case(stored / "imported"), load_case(stored / "reduced")
    assert (imported.spec.pins.tvm, imported.spec.signature.type) == ("0.26.0", "IndexError")
    assert is_model(reduced) and not is_model(imported)
    (lock,) = read_locks(stored / "imported/lock.json")
    assert isinstance(lock, Lock) and lock.version_of("python") == "3.11.17"


def test_results_open_with_every_field(stored):
    paths = list(stored.glob("home/results/*/*/*.json"))
    assert len(paths) == 2
    for path in paths:
        old = json.loads(path.read_text())
        assert_contains(Result.model_validate(old).model_dump(mode="json"), old)


def assert_contains(new, old):
    if isinstance(old, dict):
        for key, value in old.items():
            assert_contains(new[key], value)
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_contains(new_item, old_item)
    else:
        assert new == old


def test_every_saved_run_of_a_bisect_opens(stored):
    (folder,) = stored.glob("home/bisects/*")
    with open_journal(stored / "home", folder.name, resume=True) as journal:
        runs = [(run.ref, run.outcome.type, run.facts.python) for run in journal.runs]
    failing, passing = ("0.27.0", "AssertionError", "3.11.17"), ("0.26.0", None, "3.11.17")
    assert sorted(runs) == [passing] * 2 + [failing] * 5


def test_a_bisect_resumes_with_no_new_run(upgraded_lab):
    done = upgraded_lab(*BISECT, "--json")
    assert (done.json["status"], pair(done.json)) == ("found", ("0.26.0", "0.27.0"))
    assert "Resuming with 7 saved runs" in done.stderr and "Running" not in done.stderr


def test_runs_on_other_packages_than_todays_are_repeated(upgraded_lab, stored):
    for path in stored.glob("home/bisects/**/runs/*.json"):
        path.write_text(path.read_text().replace('"3.11.17"', '"3.11.1"'))
    done = upgraded_lab(*BISECT, "--json")
    assert done.json["status"] == "found" and "Running" in done.stderr


def test_old_cases_reproduce_and_old_results_are_listed(upgraded_lab):
    done = upgraded_lab("run", "imported", "reduced", "--json")
    assert [result["verdict"] for result in done.json] == ["reproduced"] * 2
    assert "out of date" not in done.stderr and "Resolving" not in done.stderr
    listed = {case["case"]: case for case in upgraded_lab("list", "--json").json}
    assert listed["case-20117"]["last_verdict"] == "reproduced"
