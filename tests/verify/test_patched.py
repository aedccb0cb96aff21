"""`--patch` and `lab verify`, on a real wheel and on generated trees."""

import difflib
import uuid
from xml.etree import ElementTree

import pytest

from tests.support.tvm_repo import CPP_BUG, CPP_FIX, PYTHON_BUG, SCRIPT, TvmRepo
from tests.support.versions import HASTY
from tests.support.wheel_repo import BUGGY_FOLD, FIXED_FOLD, ONNX, edited, wheel_python

TESTS = "tests/python/relax/test_fold.py"
OLD_TESTS = (
    "import onnx\nfrom tvm.relax.frontend.onnx import from_onnx\n\ndef test_old():\n    pass\n"
)
NEW_TEST = """
def test_max_of_constants():
    from_onnx(onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 18]>
        g () => (float[2] y) <float[2] a = {1, 4}, float[2] b = {3, 2}> { y = Max(a, b) }'''))
"""


@pytest.fixture
def patch(lab, settings):
    def write(new, name="fix.patch"):
        text = wheel_python(settings, "0.26.0")[ONNX]
        sides = (x.splitlines(keepends=True) for x in (text, text.replace(BUGGY_FOLD, new)))
        return lab.script("".join(difflib.unified_diff(*sides, f"a/{ONNX}", f"b/{ONNX}")), name)

    return write


@pytest.fixture
def release(tmp_path, settings):
    """A clone whose tag v0.26.0 has the wheel's Python, and a file of tests."""
    repo = TvmRepo(tmp_path / "tvm")
    repo.commit(wheel_python(settings, "0.26.0") | {TESTS: OLD_TESTS})
    repo.git("tag", "v0.26.0")
    return repo


def test_a_python_patch_runs_on_the_wheel_and_never_counts_for_the_release(lab, patch, runtime):
    flags = ("case-20117", "--patch", patch(FIXED_FOLD), "--runtime", runtime)
    stored = set(lab.home.glob("results/case-20117*/*/*passed*2026-08-11.json"))
    result = lab("run", *flags, "--json").json
    assert (result["verdict"], result["build"], result["expected"]) == ("passed", "wheel", None)
    assert (len(result["patch"]), result["looks_fixed"], result["change"]) == (64, False, None)
    assert set(lab.home.glob("results/case-20117*/default/*passed*2026-08-11.json")) <= stored
    assert lab("shell", *flags, "-c", "python repro.py").code == 0


@pytest.mark.docker
def test_a_matrix_says_where_the_patch_does_not_apply(lab, patch):
    versions = ("--tvm", "0.26.0", "--tvm", "0.27.0")
    done = lab("matrix", "case-20117", *versions, "--patch", patch(FIXED_FOLD))
    assert done.code == 2
    assert "passed case-20117 on TVM 0.26.0 with a patch" in " ".join(done.stderr.split())
    assert "does not apply to TVM 0.27.0: the hunk @@ -" in done.stderr


@pytest.mark.docker
def test_verify_proves_a_fix_and_refuses_one_that_fixes_nothing(lab, patch):
    done = lab("verify", "case-20117", "--fix", patch(FIXED_FOLD), "--junit", "junit.xml")
    assert (done.code, done.stdout.split()[0]) == (0, "proved")
    suite = ElementTree.parse(lab.cwd / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "0")

    summary = lab.cwd / "summary.md"
    idle = patch(f"({BUGGY_FOLD})", "idle.patch")
    done = lab.using(GITHUB_STEP_SUMMARY=summary)("verify", "case-20117", "--fix", idle, "--json")
    assert (done.code, done.json[0]["reason"]) == (1, "It still fails with the fix.")
    assert "0.26.0 with a patch | **reproduced**" in summary.read_text()


def test_verify_takes_the_tests_of_a_checkout_and_finds_one_that_proves_nothing(lab, release):
    idle = "\ndef test_idle():\n    pass\n"
    (release.path / TESTS).write_text(OLD_TESTS + NEW_TEST + idle)
    (release.path / ONNX).write_text(edited(release, ONNX, BUGGY_FOLD, FIXED_FOLD)[ONNX])
    done = lab("verify", "--fix", release.path, "--runtime", "local", "--json")
    assert [(x["case"], x["proved"], x["after"]["build"]) for x in done.json] == [
        (f"{TESTS}::test_max_of_constants", True, "wheel"),
        (f"{TESTS}::test_idle", False, "wheel"),
    ]
    assert done.code == 1


def test_a_checkout_with_a_wheels_native_files_runs_on_that_wheel(lab, release):
    (release.path / ONNX).write_text(edited(release, ONNX, BUGGY_FOLD, FIXED_FOLD)[ONNX])
    result = lab("run", "case-20117", "--tvm", release.path, "--runtime", "local", "--json").json
    assert (result["verdict"], result["build"], len(result["ref"])) == ("passed", "wheel", 40)
    assert result["environment"]["tvm"]["built_from"] == release.head


def test_a_tag_that_is_not_the_wheels_source_is_built(lab, tvm):
    tvm.git("tag", "v0.26.0")
    result = lab("run", lab.script(SCRIPT), "--tvm", tvm.path, "--runtime", "local", "--json").json
    assert (result["verdict"], result["build"] != "wheel") == ("passed", True)


def test_a_native_fix_is_compiled_and_the_clone_is_left_alone(lab, tvm):
    tvm.commit(CPP_BUG)
    fix = tvm.commit({path: f"{text}// {uuid.uuid4()}\n" for path, text in CPP_FIX.items()})
    clone, where = tvm.digest(), ("--repo", tvm.path, "--runtime", "local", "--json")
    done = lab("verify", lab.script(SCRIPT), "--fix", fix, *where)
    assert (done.code, done.json[0]["after"]["build"] in ("full", "incremental")) == (0, True)
    assert tvm.digest() == clone


def test_a_patch_lets_a_bisect_see_past_another_bug(lab, tvm):
    broken = tvm.commit(PYTHON_BUG)
    repair = lab.script(tvm.git("diff", broken, f"{broken}~") + "\n", "repair.patch")
    commits = tvm.grow(4, plant={2: CPP_BUG})
    ends = ("--good", commits[0], "--bad", commits[-1], "--repo", tvm.path, "--runtime", "local")
    done = lab("bisect", lab.script(SCRIPT), *ends, "--patch", repair, *HASTY, "--json")
    assert (done.json["status"], done.json["after"]["commit"]) == ("found", commits[2])
