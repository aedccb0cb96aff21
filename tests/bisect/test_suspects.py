"""Naming a commit with no build, on a real wheel."""

import uuid
from pathlib import Path

import pytest

from tests.support import tvm_trees
from tests.support.tvm_repo import CPP_BUG, PYTHON_BUG, SCRIPT, TvmRepo
from tests.support.versions import HASTY
from tests.support.wheel_repo import BUGGY_FOLD, FIXED_FOLD, ONNX, add_wheel_python, edited

MEMOIZE = "python/tvm/contrib/pickle_memoize.py"
USES_MEMOIZE = "from tvm.contrib import pickle_memoize\nassert pickle_memoize.memoize('key')\n"


@pytest.fixture
def repo(tmp_path, settings):
    repo = TvmRepo(tmp_path / "tvm")
    repo.set_day(tvm_trees.DAYS["2026"])
    repo.commit(edited(repo, "CMakeLists.txt", "STANDARD 14", "STANDARD 20"))
    repo.commit({"src/never_built.h": uuid.uuid4().hex})
    add_wheel_python(repo, settings)
    return repo


@pytest.fixture
def bisect(lab, repo):
    def run(target, good, bad, *flags):
        ends = ("--good", good, "--bad", bad, "--repo", repo.path, "--runtime", "local")
        return lab("bisect", target, *ends, *HASTY, *flags, "--json")

    return run


def evidence(done):
    return [(suspect["commit"], suspect["evidence"]) for suspect in done.json["suspects"]]


def compiled(done):
    steps = done.json["steps"] + done.json["hints"]
    return [step["ref"] for step in steps if step["build"] in ("full", "incremental")]


def test_a_fix_is_found_by_applying_it_to_a_wheel_outside_the_range(bisect, repo):
    repo.git("tag", "v0.26.0")
    bad = repo.commit({"src/pass/first.cc": "int First() { return 1; }\n"})
    decoy = repo.commit(edited(repo, ONNX, "for MultiInputBase", "here"))
    fix = repo.commit(edited(repo, ONNX, BUGGY_FOLD, FIXED_FOLD), "Fold <b>constants</b> (#12)")
    good = repo.grow(8)[-1]

    done = bisect("case-20117", good, bad, "--no-build")
    assert (done.code, done.json["status"], done.json["looking_for"]) == (3, "range", "fix")
    assert evidence(done) == [(fix, "applied"), (decoy, "ranked")]
    assert "Building" not in done.stderr
    assert "Applying its Python on TVM 0.26.0" in Path(done.json["report"]).read_text()
    page = Path(done.json["html"]).read_text()
    assert "Suspects" in page and "Fold &lt;b&gt;constants" in page


def test_a_regression_is_undone_across_a_rename_and_a_cherry_pick_is_no_suspect(bisect, repo, lab):
    text, old_name = (repo.path / MEMOIZE).read_text(), "python/tvm/contrib/memo.py"
    guard = "def memoize(key, save_at_exit=False):\n"
    start = repo.commit(
        {MEMOIZE: None, old_name: text.replace(guard, f"{guard}    assert key\n    pass\n")}
    )
    picked = repo.commit(edited(repo, old_name, "    pass\n", ""), "Drop a line (#7)")
    culprit = repo.commit(edited(repo, old_name, "    assert key\n", ""))
    repo.commit({old_name: None, MEMOIZE: text})
    repo.git("tag", "v0.26.0")
    repo.git("checkout", "--quiet", "-b", "release", start)
    good = repo.commit(edited(repo, old_name, "    pass\n", "    # pass\n"), "Drop a line (#7)")
    script = lab.script(
        "import importlib.util\n"
        "name = 'memo' if importlib.util.find_spec('tvm.contrib.memo') else 'pickle_memoize'\n"
        "try:\n    importlib.import_module('tvm.contrib.' + name).memoize('')\n"
        "except AssertionError:\n    pass\n"
        "else:\n    raise SystemExit('an empty key is accepted')\n"
    )

    done = bisect(script, good, "v0.26.0", "--no-build", "--match", "empty key")
    assert evidence(done)[0] == (culprit, "undone")
    assert picked not in dict(evidence(done))


def test_a_flip_does_not_count_if_it_breaks_a_control(bisect, repo, lab):
    repo.git("tag", "v0.26.0")
    bad = repo.commit({"src/pass/first.cc": "int First() { return 1; }\n"})
    entry = "    def from_onnx(self, graph"
    broken = (
        "    def from_onnx(self, *_, **__):\n        raise ValueError\n\n    def unused(self, graph"
    )
    breaker = repo.commit(edited(repo, ONNX, entry, broken))
    good = repo.grow(2)[-1]
    script = lab.script(
        "import onnx\nfrom tvm.relax.frontend.onnx import from_onnx\n"
        "model = onnx.parser.parse_model('''<ir_version: 8, opset_import: [\"\" : 18]>\n"
        "    g (float[2] x) => (float[2] y) { y = Relu(x) }''')\n"
        "try:\n    from_onnx(model)\nexcept ValueError:\n    pass\n"
        "else:\n    raise SystemExit('no error was raised')\n"
    )
    done = bisect(script, good, bad, "--no-build", "--match", "no error was raised")
    assert evidence(done) == [(breaker, "ranked")]
    assert "changes how the script ends" in done.json["suspects"][0]["detail"]


def test_a_tested_suspect_is_proved_with_no_other_build(bisect, repo, lab):
    repo.git("tag", "v0.26.0")
    good = repo.head
    repo.grow(5)
    start = "def memoize(key, save_at_exit=False):\n"
    culprit = repo.commit(
        edited(repo, MEMOIZE, start, f"{start}    assert key != 'key', 'no cache'\n")
    )
    bad = repo.grow(5, seed=1)[-1]

    done = bisect(lab.script(USES_MEMOIZE), good, bad, "--match", "no cache")
    assert (done.code, done.json["after"]["commit"]) == (0, culprit)
    assert evidence(done) == [(culprit, "applied")]
    assert {x["ref"] for x in done.json["steps"]} == {culprit, done.json["before"]["commit"]}
    assert len(compiled(done)) <= 1
    assert done.stderr.index("likely came with") < done.stderr.index("on release builds")


@pytest.mark.slow
def test_a_suspect_that_flips_only_on_the_wheel_is_not_named(bisect, repo, lab):
    repo.git("tag", "v0.26.0")
    good = repo.head
    repo.grow(2)
    start = "def memoize(key, save_at_exit=False):\n"
    on_wheel = (
        f"{start}    import tvm\n    assert hasattr(tvm, 'LIB') or key != 'key', 'no cache'\n"
    )
    innocent = repo.commit(edited(repo, MEMOIZE, start, on_wheel))
    repo.grow(2, seed=1)
    culprit = repo.commit(CPP_BUG)
    adds = "import tvm\nif hasattr(tvm, 'LIB'):\n    try:\n        tvm.add(2, 3)\n"
    adds += "    except Exception:\n        raise SystemExit('no cache')\n"

    done = bisect(lab.script(USES_MEMOIZE + adds), good, "main", "--match", "no cache")
    assert f"{innocent[:10]} is not confirmed" in done.stderr
    assert (done.json["status"], done.json["after"]["commit"]) == ("found", culprit)


def test_with_no_wheel_near_the_bad_ends_build_is_the_host(lab, tmp_path):
    repo = TvmRepo(tmp_path / "plain")
    repo.commit({"src/never_built.h": uuid.uuid4().hex})
    commits = repo.grow(14, plant={5: PYTHON_BUG, 12: {"src/own.h": uuid.uuid4().hex}})
    ends = ("--good", commits[0], "--bad", commits[-1], "--repo", repo.path, "--runtime", "local")
    stopped = lab("bisect", lab.script(SCRIPT), *ends, "--no-build", "--json")
    assert (stopped.code, stopped.json["suspects"]) == (3, [])
    assert "no wheel or build near" in stopped.json["reason"]

    done = lab("bisect", lab.script(SCRIPT), *ends, *HASTY, "--json")
    assert (done.json["after"]["commit"], evidence(done)) == (commits[5], [(commits[5], "undone")])
    assert {step["ref"] for step in done.json["steps"]} == {*commits[4:6], commits[-1]}
