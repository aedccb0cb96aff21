"""`lab triage` on reports of real bugs, with TVM's real wheels."""

import pytest

from lab.settings import Settings
from tests.support.cli import ROOT, SHARED_HOME, lab_in
from tests.support.tvm_repo import GitRepo
from tests.support.wheel_repo import BUGGY_FOLD, FIXED_FOLD, ONNX, wheel_python

pytestmark = [pytest.mark.docker, pytest.mark.xdist_group("triage")]
RENAMED = """# {}
TVM 0.26.0
```python
from tvm import relax
relax.TensorStructInfo
```
"""
REPORTS = {
    "title.md": RENAMED.format(
        "AttributeError: module 'tvm.relax' has no attribute 'TensorStructInfo'"
    ),
    "again.md": RENAMED.format("A name is gone")
    + "It says that `tvm.relax` has no attribute `TensorStructInfo`, @everyone.",
    "picture.md": "# It looks odd\nSee the picture.\n```python\nimport tvm\nprint(3)\n```",
    "cut.md": "# It stops\n```python\nimport tvm\nimport os\nx = tvm.go(1,\n```",
    "empty.md": "",
}


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    lab = lab_in(tmp_path_factory.mktemp("triage"))
    for name, text in REPORTS.items():
        lab.script(text, f"reports/{name}")
    done = lab("triage", "reports", "--repo", "https://127.0.0.1:9/tvm", "--json")
    return lab, done, {x["case"]: x for x in done.json}


def test_one_bad_report_does_not_stop_the_others_and_regressions_come_first(batch):
    _, done, found = batch
    assert done.code == 2 and "is empty" in found["reports/empty.md"]["error"]["message"]
    assert [x["status"] for x in done.json] == ["present"] * 2 + ["needs-information"] * 3


def test_an_error_that_is_only_quoted_is_found_and_becomes_the_signature(batch):
    lab, _, found = batch
    text = (lab.cwd / found["case-title"]["reply"]).read_text()
    assert text.startswith("**Present in the latest release, 0.27.0. It came after 0.25.0.**")
    assert "out of reach" in text and "lab triage reports/title.md" in text
    assert (
        "TensorStructInfo"
        in (lab.cwd / "triage/case-title/case.toml").read_text().split("[signature]")[1]
    )
    assert (found["case-title"]["duplicates"], found["case-again"]["duplicates"]) == (
        ["case-again"],
        ["case-title"],
    )


def test_a_reply_says_what_is_missing(batch):
    lab, _, found = batch
    assert found["case-cut"]["missing"][0].startswith("The whole script.")
    assert set(found["case-picture"]["versions"].values()) == {"unclear"}
    assert "case-picture" in (lab.cwd / "triage/index.html").read_text()


def test_a_pass_with_nothing_to_compare_is_not_bare(batch):
    first = batch[0]("run", "triage/case-picture").stdout.splitlines()[0]
    assert first.startswith("passed") and "nothing in the report can be compared" in first


@pytest.mark.slow
def test_run_and_bisect_compare_an_imported_case_with_its_report(lab):
    script = "import tvm\nprint('starting')\nprint('minor:', tvm.__version__.split('.')[1][-1])"
    lab.script(f"# Odd\nIt gives `7`, and should give `6`.\n```python\n{script}\n```", "odd.md")
    assert lab("import", "odd.md", "--offline", "--json").json["signature"] is None
    verdicts = [
        x["verdict"] for x in lab("matrix", "case-odd", "--tvm", "0.26.0,0.27.0", "--json").json
    ]
    assert verdicts == ["passed", "reproduced"]
    report = lab("bisect", "case-odd", "--good", "0.26.0", "--bad", "0.27.0", "--json").json
    assert (report["status"], report["failure"]) == ("found", "minor: 7")


@pytest.mark.slow
def test_a_fix_is_traced_to_its_likely_commit_with_no_build(lab, tmp_path):
    settings, repo = Settings(home=SHARED_HOME), GitRepo(tmp_path / "tvm")
    files = wheel_python(settings, "0.26.0")
    repo.set_day("2026-09-01")
    repo.commit(files | {"CMakeLists.txt": "set(CMAKE_CXX_STANDARD 20)\n"})
    repo.git("tag", "v0.26.0")
    repo.commit({"src/one.cc": "int one;\n"})
    fix = repo.commit({ONNX: files[ONNX].replace(BUGGY_FOLD, FIXED_FOLD)}, "Fold (fixes #7)")
    repo.commit({"src/two.cc": "int two;\n"})
    repo.git("tag", "v0.27.0")
    script = (ROOT / "cases/case-20117/repro.py").read_text()
    error = "TypeError: only integer scalar arrays can be converted to a scalar index"
    address = "https://github.com/apache/tvm/issues/7"
    lab.script(f"# Constants\n{address}\n\nI get `{error}`.\n```python\n{script}```", "7.md")
    (found,) = lab("triage", "7.md", "--repo", repo.path, "--json").json
    assert (found["status"], found["duplicates"]) == ("fixed", ["case-20117"])
    assert (found["suspects"][0]["commit"], found["suspects"][0]["evidence"]) == (fix, "applied")
    assert [x["commit"] for x in found["named_by"]] == [fix]
    assert f"The fix is likely `{fix[:10]}`" in (lab.cwd / found["reply"]).read_text()
