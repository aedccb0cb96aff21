"""Reading patches as people make and save them."""

import pytest

from lab import InputError, Patch

PATH = "python/tvm/relax/op.py"
HUNK = "@@ -1,3 +1,3 @@\n a = 1\n \n-b = 2\n+b = 3\n"
GIT = f"diff --git a/{PATH} b/{PATH}\nindex 1234567..89abcde 100644\n"
GIT += f"--- a/{PATH}\n+++ b/{PATH}\n{HUNK}"


def headed(old, new):
    return f"--- {old}\t2026-01-01 10:00:00\n+++ {new}\t2026-01-01 10:01:00\n{HUNK}".encode()


SAVED = {
    "git": GIT.encode(),
    "crlf": GIT.replace("\n", "\r\n").encode(),
    "powershell": GIT.replace("\n", "\r\n").encode("utf-16"),
    "bom": GIT.encode("utf-8-sig"),
    "trimmed": GIT.replace("\n \n", "\n\n").rstrip("\n").encode(),
    "fenced": f"Try this:\n\n```diff\n{GIT}```\n".encode(),
    "mail": f"Subject: [PATCH] x\n\n---\n {PATH} | 2\n\n{GIT}-- \n2.4\n".encode(),
    "no-prefix": GIT.replace("a/py", "py").replace("b/py", "py").encode(),
    "inside-python": GIT.replace("python/", "").encode(),
    "diff-u": headed(f"{PATH}.orig", PATH),
    "two-clones": headed(f"tvm-old/{PATH}", f"tvm/{PATH}"),
    "installed": headed(*["/opt/venv/lib/python3.11/site-packages/tvm/relax/op.py"] * 2),
    "package": headed("tvm/relax/op.py", "tvm/relax/op.py"),
}


def applied(patch, content=b"a = 1\n\nb = 2\n"):
    return patch.diff.apply_to_files(patch.paths, {PATH: content}.get, "TVM 0.26.0")


@pytest.mark.parametrize("form", SAVED)
def test_every_form_makes_the_same_change(tmp_path, form):
    (tmp_path / "fix.patch").write_bytes(SAVED[form])
    patch = Patch.from_file(tmp_path / "fix.patch")
    assert (applied(patch), patch.needs_compile) == ({PATH: b"a = 1\n\nb = 3\n"}, False)


def test_a_hunk_that_does_not_apply_is_named_with_its_file():
    with pytest.raises(InputError, match=f"TVM 0.26.0: the hunk @@ -1,3 \\+1,3 @@ of {PATH}"):
        applied(Patch.from_text(GIT, "fix.patch"), b"a = 9\n")


def test_a_change_that_is_there_already_is_told_apart():
    with pytest.raises(InputError) as error:
        applied(Patch.from_text(GIT, "fix.patch"), b"a = 1\n\nb = 3\n")
    assert "already" in error.value.advice


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a patch"),
        ("import tvm\n", "not a patch"),
        (GIT[:-12], "not a patch"),
        (GIT.replace("python/tvm", "python/../.."), "not in TVM's tree|not a patch"),
    ],
    ids=["empty", "script", "cut", "outside"],
)
def test_what_is_no_patch_of_tvm_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        Patch.from_text(text, "fix.patch")


def test_a_link_is_refused_and_not_read(tmp_path):
    link = "python/tvm/link.py"
    text = f"diff --git a/{link} b/{link}\nnew file mode 120000\n--- /dev/null\n+++ b/{link}\n"
    patch = Patch.from_text(
        f"{text}@@ -0,0 +1 @@\n+{tmp_path}\n\\ No newline at end of file\n", "x"
    )
    with pytest.raises(InputError, match="a link"):
        applied(patch)
