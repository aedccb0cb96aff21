import datetime

import pytest

from tests.support.tvm_repo import GitRepo

FOLD, NATIVE = "python/tvm/relay/fold.py", "src/pass/fold.cc"
SCRIPT = "```python\nimport tvm\ntvm.fold()\n```\n"
PYTHON = """Traceback (most recent call last):
  File "/home/ann/site-packages/tvm/relay/fold.py", line 4, in fold
    return shape[axis]
IndexError: out of range"""
SHAPES = {
    "python": PYTHON,
    "no-source": PYTHON.replace("    return shape[axis]\n", ""),
    "wrapped": 'File\n"/x/t.egg/tvm/relay/fold.py",\nline 4, in fold\nreturn\nshape[axis]',
    "crash": 'File "/tvm/python/tvm/relay/fold.py", line 4 in fold\nSegmentation fault',
    "windows": PYTHON.replace("/home/ann/", "C:/").replace("/", "\\"),
    "ipython": "~/tvm/python/tvm/relay/fold.py in fold(shape)\n   3 def fold(shape):\n"
    "----> 4     return shape[axis]",
    "jupyter": "File ~/tvm/python/tvm/relay/fold.py:4, in fold(shape)\n----> 4  return shape[axis]",
    "pytest": "python/tvm/relay/fold.py:4: in fold\n    return shape[axis]",
}


def fold(margin):
    return {FOLD: "# note\n" * margin + "def fold(shape):\n    return shape[axis]\n\n\nx = 1\n"}


def version(name):
    return {"python/tvm/_ffi/libinfo.py": f'__version__ = "{name}"\n'}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """One commit a day in March 2021. The traceback fits those of days 2 to 4, and 6 to 7."""
    repo = GitRepo(tmp_path_factory.mktemp("placing") / "tvm")
    check = {NATIVE: "void F() {\n  ICHECK(rank > 0);\n}\n"}
    moved = {NATIVE: "\n" * 9 + check[NATIVE]}
    days = [fold(0) | version("0.8.dev0") | check, fold(2), {"a": ""}, moved, fold(1)]
    days += [fold(2) | version("0.9.dev0"), {"b": ""}, {FOLD: None}]
    commits = {}
    for day, files in enumerate(days, 1):
        repo.set_day(f"2021-03-0{day}")
        commits[day] = repo.commit(files)
    repo.git("tag", "v0.8.0", commits[3])
    return str(repo.path), commits


@pytest.mark.parametrize("shape", SHAPES)
def test_a_traceback_alone_gives_the_pin_and_the_date(imported, history, shape):
    repo, commits = history
    draft, case = imported(f"```\n{SHAPES[shape]}\n```\n{SCRIPT}", repo=repo)
    assert (case.spec.pins.tvm, case.spec.pins.date) == (commits[7], datetime.date(2021, 3, 7))
    span = draft.as_json()["span"]
    assert (span["first"], span["last"], span["earlier"]) == (commits[6], commits[7], 3)


@pytest.mark.parametrize(
    ("head", "tail", "first", "last"),
    [
        ("TVM: 0.8.dev0", "", 2, 4),
        ("Date: 2021-03-03", "", 2, 3),
        ("", "\n[10:00:00] /b/tvm/src/pass/fold.cc:2: Check failed: rank > 0", 2, 3),
        ("TVM: 0.9.dev0", "\n[10:00:00] /b/tvm/src/pass/fold.cc:2: Check failed: rank > 0", 6, 7),
        ("TVM: 0.9", "", 6, 7),
    ],
    ids=["version", "date", "native", "stale-library", "short-version"],
)
def test_what_narrows_the_span(imported, history, head, tail, first, last):
    repo, commits = history
    draft, case = imported(f"{head}\n```\n{PYTHON}{tail}\n```\n{SCRIPT}", repo=repo)
    assert (draft.span.value.first, case.spec.pins.tvm) == (commits[first], commits[last])


def test_a_release_that_fits_and_a_named_commit_are_kept(imported, history):
    repo, commits = history
    for named, pin in (("0.8.0", "0.8.0"), (f"commit {commits[1]}", commits[1])):
        draft, case = imported(f"TVM: {named}\n```\n{PYTHON}\n```\n{SCRIPT}", repo=repo)
        assert (case.spec.pins.tvm, draft.span) == (pin, None)


def test_a_traceback_that_fits_nothing_moves_no_pin(imported, history):
    edited = PYTHON.replace("shape[axis]", "shape[0]")
    draft, case = imported(f"TVM: 0.8.dev0\n```\n{edited}\n```\n{SCRIPT}", repo=history[0])
    assert (case.spec.pins.tvm, draft.span) == ("0.8.dev0", None)
    assert "fits no commit of 0.8.dev0" in draft.warnings[0]


def test_without_a_repository_it_says_what_one_would_do(imported):
    draft, _ = imported(f"```\n{PYTHON}\n```\n{SCRIPT}")
    assert "--repo" in draft.warnings[0]


def test_the_command_shows_the_span(lab, history):
    repo, commits = history
    report = lab.script(f"TVM: 0.8.dev0\n```\n{PYTHON}\n```\n{SCRIPT}", "report.md")
    said = " ".join(lab("import", report, "--repo", repo, "--offline").stdout.split())
    assert f"3 commits from {commits[2][:10]} (2021-03-02) to {commits[4][:10]}" in said
