import json
import uuid

import pytest

from lab.build.cache import local_entries
from tests.support.tvm_repo import SCRIPT, TvmRepo


@pytest.fixture
def fresh(tmp_path):
    """A history whose builds no earlier run of the tests has left in the shared state."""
    repo = TvmRepo(tmp_path / "fresh", units=4)
    repo.commit({"src/mark.h": uuid.uuid4().hex})
    return repo


@pytest.fixture
def build(lab, fresh):
    """Commits files and runs a script there, locally. Gives the result, the record and the log."""

    def run(files, profile="quick", script=SCRIPT):
        commit = fresh.commit(files)
        options = ("--runtime", "local", "--profile", profile, "--json")
        done = lab("run", lab.script(script), "--repo", fresh.path, "--tvm", commit, *options)
        made = [(e, r) for e, r in local_entries(lab.home) if r.commit == commit]
        entry, record = made[-1] if made else (None, None)
        return json.loads(done.stdout), record, entry and entry.log.read_text()

    return run
