import json

import pytest

from lab.bisect.journal import SavedRun, open_journal
from lab.errors import InputError
from lab.outcome.model import Outcome


@pytest.fixture
def folder(tmp_path):
    with open_journal(tmp_path, "one", resume=False) as journal:
        for ref in "abc":
            journal.add(SavedRun(ref=ref, outcome=Outcome(kind="ok")), f"output of {ref}")
        journal.remember("main", lambda: "then")
    return journal.folder


def test_resuming_gives_back_the_runs_and_the_ends(tmp_path, folder):
    with open_journal(tmp_path, "one", resume=True) as journal:
        assert [journal.output(run) for run in journal.runs] == [f"output of {r}" for r in "abc"]
        assert journal.remember("main", lambda: "now") == "then"


def test_without_resume_nothing_is_reused(tmp_path, folder):
    with open_journal(tmp_path, "one", resume=False) as journal:
        assert (journal.runs, journal.remember("main", lambda: "now")) == ([], "now")


def test_a_damaged_run_is_dropped_and_overwrites_no_other(tmp_path, folder):
    next(folder.rglob("00002.json")).write_text('{"format": 1, "ru')
    with open_journal(tmp_path, "one", resume=True) as journal:
        journal.add(SavedRun(ref="d"), "output of d")
        assert [journal.output(run) for run in journal.runs] == [f"output of {r}" for r in "acd"]


def test_a_newer_format_is_refused(tmp_path, folder):
    next(folder.rglob("00002.json")).write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="format 2"), open_journal(tmp_path, "one", resume=True):
        pass


def test_an_attempt_takes_the_place_of_the_last_only_as_it_gets_runs_and_ends(tmp_path, folder):
    def resumed():
        with open_journal(tmp_path, "one", resume=True) as journal:
            return [run.ref for run in journal.runs]

    with open_journal(tmp_path, "one", resume=False) as journal:
        journal.remember("main", lambda: "now")
    assert resumed() == ["a", "b", "c"]
    with open_journal(tmp_path, "one", resume=False) as journal:
        journal.add(SavedRun(ref="d"), "")
    assert (resumed(), len(list(folder.rglob("*.log")))) == (["d"], 4)
    journal.drop_other_generations()
    assert (resumed(), len(list(folder.rglob("*.log")))) == (["d"], 1)
