"""`lab bisect` over a generated repository, with real builds."""

import uuid
from pathlib import Path

import pytest

from tests.support import tvm_trees
from tests.support.onnx_models import RELU
from tests.support.tvm_repo import BUILD_BREAK, BUILD_FIX, CPP_BUG, PYTHON_BUG, SCRIPT, TvmRepo
from tests.support.versions import HASTY


@pytest.fixture
def repo(tmp_path):
    return TvmRepo(tmp_path / "tvm")


def bisecting(lab, repo):
    def run(good, bad, *more, script=SCRIPT):
        ends = ("--good", good, "--bad", bad) if good else ("--bad", bad)
        return lab("bisect", lab.script(script), "--repo", repo.path, *ends, *more, "--json")

    return run


@pytest.fixture
def bisect(lab, repo):
    """In folders, which are quicker to make than images."""
    return bisecting(lab.using(LAB_RUNTIME="local"), repo)


def compiled(answer):
    return [s for s in answer["steps"] + answer["hints"] if s["build"] in ("full", "incremental")]


def named(done):
    assert (done.code, done.json.get("status")) == (0, "found"), done.stdout
    return done.json["before"]["commit"], done.json["after"]["commit"]


@pytest.mark.parametrize(
    ("runtime", "bug", "length", "most_builds"),
    [
        pytest.param("docker", PYTHON_BUG, 12, 5, id="python", marks=pytest.mark.docker),
        pytest.param("local", CPP_BUG, 8, 7, id="cpp"),
        pytest.param("docker", PYTHON_BUG, 200, 4, id="python-200", marks=pytest.mark.slow),
        pytest.param("docker", CPP_BUG, 200, 13, id="cpp-200", marks=pytest.mark.slow),
    ],
)
def test_a_planted_culprit_is_named_and_a_second_bisect_compiles_nothing(
    lab, repo, runtime, bug, length, most_builds
):
    bisect = bisecting(lab.using(LAB_RUNTIME=runtime), repo)
    culprit = length * 3 // 5
    commits = repo.grow(length, plant={culprit: bug})
    clone = repo.digest()

    first = bisect(commits[0], commits[-1], *HASTY)
    assert named(first) == (commits[culprit - 1], commits[culprit])
    assert len(compiled(first.json)) <= most_builds
    report = Path(first.json["report"]).read_text()
    assert all(text in report for text in ("Ada Example", f"#{1001 + culprit}", *bug))
    assert "Traceback (most recent call last)" in report
    assert first.json["failure"] in report
    assert "TVM commit" in first.json["differences"]
    assert "python" not in first.json["differences"]

    second = bisect(commits[0], commits[-1], *HASTY)
    assert named(second) == named(first)
    assert compiled(second.json) == []
    assert repo.digest() == clone


def test_a_dry_run_runs_nothing(lab, tmp_path, repo):
    bisect = bisecting(lab.with_home(tmp_path / "home"), repo)
    commits = repo.grow(64)
    done = bisect(commits[0], commits[-1], "--dry-run")
    assert (done.code, done.json["candidates"]) == (0, 63)
    assert 4 <= done.json["builds"] <= 8
    assert "Running" not in done.stderr


def python_only(repo, count, plant):
    """Commits that share one build, but for those that are planted."""
    filler = {at: {"python/tvm/contrib/tool.py": f"REVISION = {at}\n"} for at in range(count)}
    return repo.grow(count, plant=filler | plant)


@pytest.mark.slow
def test_commits_that_do_not_build_hide_a_culprit_and_can_be_bisected_themselves(bisect, repo):
    commits = python_only(repo, 9, {3: BUILD_BREAK, 4: PYTHON_BUG, 6: BUILD_FIX})

    hidden = bisect(commits[0], commits[-1], *HASTY)
    assert (hidden.code, hidden.json["status"]) == (3, "range")
    assert [point["commit"] for point in hidden.json["candidates"]] == commits[3:7]
    assert "undeclared_name" in hidden.json["reason"]

    broken_end = bisect(commits[0], commits[5])
    assert broken_end.code == 3
    assert "undeclared_name" in broken_end.json["error"]["message"]
    assert named(bisect(commits[0], commits[5], "--find", "build-failure"))[1] == commits[3]


def test_a_culprit_on_a_merged_branch_is_named_with_no_good_end_given(bisect, repo):
    fork = python_only(repo, 3, {})[-1]
    repo.git("switch", "--create", "side")
    side = python_only(repo, 4, {2: PYTHON_BUG})
    repo.git("switch", "main")
    main = repo.commit({"docs/news.rst": "News\n"})
    files = repo.git("diff", "--name-only", fork, "side").split()
    repo.commit({path: repo.git("show", f"side:{path}") + "\n" for path in files}, merge=side[-1])

    assert named(bisect(None, "main", *HASTY)) == (side[1], side[2])
    assert named(bisect(main, "side", *HASTY)) == (side[1], side[2])


def wrong_sum(condition):
    """A change that no earlier run of the tests has built."""
    source = tvm_trees.ADD.replace("a + b", f"a + b + ({condition})")
    return {"src/runtime/add.cc": f"{source}// {uuid.uuid4()}\n"}


def test_a_wrong_result_is_confirmed_on_release_builds(bisect, repo):
    commits = python_only(repo, 3, {1: wrong_sum("1")})
    done = bisect(commits[0], commits[-1], *HASTY)
    assert named(done) == (commits[0], commits[1])
    report = Path(done.json["report"]).read_text()
    rows = [line for line in report.splitlines() if ", release, " in line]
    assert all(any(commit[:10] in row for row in rows) for commit in commits[:2])
    assert [(x["commit"], x["evidence"]) for x in done.json["suspects"]] == [(commits[1], "quick")]


def test_a_failure_of_optimised_code_alone_falls_back_to_release_builds(bisect, repo):
    ((path, text),) = wrong_sum("OFF_BY").items()
    macro = "#ifdef __OPTIMIZE__\n#define OFF_BY 1\n#else\n#define OFF_BY 0\n#endif\n"
    commits = python_only(repo, 3, {1: {path: macro + text}})
    done = bisect(commits[0], commits[-1], *HASTY)
    assert named(done)[1] == commits[1]
    assert "The bad end behaved differently on quick builds" in done.json["notes"][0]


@pytest.mark.slow
def test_a_pin_that_cannot_hold_for_the_whole_range_is_named_and_no_commit_is(lab, tmp_path):
    repo = TvmRepo(tmp_path / "tvm", period="2019")
    old = repo.commit({"docs/index.rst": "Old\n"})
    repo.set_day("2020-06-01")
    cmake = (repo.path / "CMakeLists.txt").read_text()
    repo.commit({"CMakeLists.txt": cmake.replace("STANDARD 11", "STANDARD 14")})
    new = repo.commit({"docs/index.rst": "New\n"})
    lab.script("import sys\nassert sys.version_info >= (3, 6)\n", "case/repro.py")
    lab.script('title = "Old Python"\n[pins]\npython = "3.5"\n', "case/case.toml")

    ends = ("--repo", repo.path, "--good", new, "--bad", old, "--runtime", "local")
    answer = lab("bisect", "case", *ends, *HASTY, "--json").json
    assert answer["status"] == "no-change"
    assert "Python (3.5" in answer["reason"]


def test_a_release_build_that_lab_run_made_answers_for_the_bad_end(lab, bisect, repo):
    unique = {"src/pass/own.cc": f"int Own() {{ return {uuid.uuid4().int % 10**9}; }}\n"}
    commits = python_only(repo, 4, {0: unique, 2: PYTHON_BUG})
    script = lab.script(SCRIPT)
    ran = lab("run", script, "--repo", repo.path, "--tvm", "main", "--runtime", "local", "--json")
    assert ran.json["build"] in ("full", "incremental")

    done = bisect(commits[0], "main", *HASTY)
    assert (named(done)[1], compiled(done.json)) == (commits[2], [])
    assert (done.json["steps"][0]["ref"], done.json["steps"][0]["build"]) == (commits[3], "reused")


def test_an_end_may_be_a_version_that_no_tag_has(bisect, repo):
    commits = python_only(repo, 4, {2: PYTHON_BUG})
    done = bisect(commits[0], "0.8.dev0", *HASTY)
    assert named(done)[1] == commits[2]
    assert any("instead of 0.8.dev0" in text for text in done.json["deviations"])


@pytest.mark.slow
def test_two_releases_go_on_into_the_source_and_a_wheel_is_a_hint(bisect, repo):
    marker = {"python/tvm/relay/frontend.py": "NEW = True\n"}
    commits = python_only(repo, 6, {2: marker})
    for tag, commit in (("v0.25.0", commits[0]), ("v0.26.0", commits[3]), ("v0.27.0", commits[5])):
        repo.git("tag", tag, commit)
    script = (
        "import tvm\n"
        "relay = getattr(tvm, 'relay', None)\n"
        "assert not (hasattr(relay.frontend, 'NEW') if relay else tvm.__version__ > '0.26')\n"
    )
    assert bisect("0.25.0", "0.27.0", "--commits", "--dry-run").json["candidates"] == 5
    onward = bisect("0.25.0", "0.27.0", "--commits", *HASTY, script=script)
    assert named(onward)[1] == commits[2]
    assert [step["build"] for step in onward.json["steps"][:3]] == ["wheel"] * 3

    hinted = bisect(commits[0], commits[5], *HASTY, script=script)
    assert named(hinted)[1] == commits[2]
    assert ("0.26.0", "reproduced") in [(h["ref"], h["verdict"]) for h in hinted.json["hints"]]


@pytest.mark.slow
def test_a_clone_of_upstream_gets_links_to_the_commit_and_its_pull_request(bisect, repo):
    commits = repo.grow(3, plant={1: PYTHON_BUG})
    repo.git("remote", "add", "upstream", "git@github.com:apache/tvm.git")
    report = Path(bisect(commits[0], commits[-1], *HASTY).json["report"]).read_text()
    assert f"https://github.com/apache/tvm/commit/{commits[1]}" in report
    assert "https://github.com/apache/tvm/pull/1002" in report


def test_a_models_bisect_holds_one_front_end_and_steps_around_trees_without_it(lab, repo, tmp_path):
    def front_end(message):
        return f"def from_onnx(*args):\n    raise ValueError('{message}')\n"

    relax, relay = "python/tvm/relax/frontend/onnx.py", "python/tvm/relay/frontend/onnx.py"
    old = {"python/tvm/relay/frontend.py": None, relay: front_end("relay")}
    old["python/tvm/relay/frontend/__init__.py"] = "from .onnx import from_onnx\n"
    removal = dict.fromkeys([*old, "python/tvm/relay/__init__.py"])
    init = (repo.path / "python/tvm/__init__.py").read_text().replace("from . import relay", "")
    repo.set_day("2022-06-01")
    commits = [repo.commit(old), repo.commit({relax: front_end("the bug")})]
    commits.append(repo.commit(removal | {"python/tvm/__init__.py": init}))
    (tmp_path / "m.onnx").write_bytes(RELU)

    def bisect(good, *flags):
        ends = ("--good", good, "--bad", commits[2], "--repo", repo.path, "--runtime", "local")
        return lab("bisect", "m.onnx", *ends, *flags, *HASTY, "--json")

    assert "has the failure too" in bisect(commits[1]).json["reason"]
    lacking = bisect(commits[0]).json
    assert lacking["status"] == "no-change"
    assert "no ONNX front end for Relax" in lacking["reason"]
    assert "no ONNX front end for Relay" in bisect(commits[0], "--frontend", "relay").stdout
