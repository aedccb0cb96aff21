"""`lab prebuild`, and a bisect that reads its archive. The builds are real."""

import uuid

import pytest

from lab.case.script import import_tvm_case
from lab.errors import InputError
from lab.prebuild import select_commits
from lab.settings import Settings
from lab.trial import Trial
from tests.support import tvm_trees
from tests.support.static import static_server
from tests.support.tvm_repo import BUILD_BREAK, BUILD_FIX, CPP_BUG, SCRIPT


def stretch(tvm, span, every=1, cache="archive"):
    home = tvm.path.parent
    settings = Settings(home / "home", repo=str(tvm.path), cache=cache and str(cache))
    return select_commits(Trial(import_tvm_case()), span, every, settings)


def native(revision):
    return {"src/pass/pass_0.cc": tvm_trees.unit(0, revision)}


def test_each_native_state_is_taken_once_and_shards_are_neighbours(tvm):
    plant = {at: {"docs/a": str(at)} if at % 2 else native(at + 1) for at in range(10)}
    commits = [tvm.first, *tvm.grow(10, plant)]
    whole = stretch(tvm, f"{tvm.first}..main")
    assert whole.commits == [tvm.first, *commits[1::2]]
    assert [x for at in range(4) for x in whole.part(at, 4).commits] == whole.commits
    # Wherever a range starts, it takes the same commits.
    assert stretch(tvm, f"{tvm.first}..main", every=4).commits == [commits[3], commits[7]]
    assert stretch(tvm, f"{commits[5]}..main", every=4).commits == [commits[7]]


@pytest.mark.parametrize(
    ("span", "cache", "words"),
    [
        ("main", "archive", "is not a range"),
        ("main...main~1", "archive", "is not a range"),
        ("main..main~1", "archive", "older one first"),
        ("main..own", "archive", "not published"),
        ("main~1..main", None, "LAB_CACHE"),
        ("main~1..main", "https://example.org/tvm", "read-only"),
    ],
)
def test_what_cannot_be_prebuilt_is_refused(tvm, span, cache, words):
    tvm.commit(native(1))
    tvm.git("switch", "--create", "own")
    tvm.commit(native(2))
    with pytest.raises(InputError) as refusal:
        stretch(tvm, span, cache=cache)
    assert words in f"{refusal.value.message} {refusal.value.advice}"


@pytest.mark.docker
def test_a_new_home_bisects_from_a_served_archive_and_compiles_nothing(new_lab, tvm, tmp_path):
    plant = {0: {"src/mark.h": uuid.uuid4().hex}, 1: native(1), 2: CPP_BUG, 3: native(2)}
    commits = tvm.grow(6, plant | {4: BUILD_BREAK, 5: BUILD_FIX})
    writer = new_lab().using(LAB_CACHE=tmp_path / "archive", LAB_REPO=tvm.path)

    def prebuild(*more):
        builds = writer("prebuild", f"{commits[0]}..main", *more, "--json").json["builds"]
        return [(build["status"], build["delta"]) for build in builds]

    assert prebuild("--shard", "1/2") == [("built", False), ("built", True)]
    assert prebuild()[1:] == [("reused", True), *[("built", True)] * 2, ("unbuildable", False)]

    with static_server(tmp_path / "archive") as server:
        reader = new_lab().using(LAB_CACHE=server.address, LAB_REPO=tvm.path)
        ends = ("--good", commits[0], "--bad", "main", "--confidence", "0.5", "--json")
        assert reader("bisect", reader.script(SCRIPT), *ends, "--dry-run").json["unbuilt"] == 1
        answer = reader("bisect", reader.script(SCRIPT), *ends).json
        # Builds that were made with other options are not priced as reused.
        other = reader("bisect", reader.script(SCRIPT), *ends, "--dry-run", "--profile", "debug")
    assert answer["after"]["commit"] == commits[2]
    assert {step["build"] for step in answer["steps"] + answer["hints"]} == {"reused"}
    assert other.json["builds"] >= 3
