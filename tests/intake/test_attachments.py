import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from lab.errors import InputError
from lab.intake.sources.archives import Allowance, unpack

ISSUE = (Path(__file__).parent / "reports" / "issue.md").read_text()


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_an_attached_archive_supplies_the_scripts_file(imported, tmp_path):
    files = {"top/deep/gather.onnx": "model", "top/notes": "", "__MACOSX/._x": ""}
    draft, case = imported(ISSUE, [zipped(tmp_path / "gather.zip", files)])
    assert sorted(case.files) == ["gather.onnx", "notes", "report.txt", "repro.py"]
    assert (case.spec.needs, draft.missing) == ((), {})
    assert ["any SIGSEGV" in warning for warning in draft.warnings] == [True]


def test_an_attachment_cannot_replace_the_cases_own_files(imported, tmp_path):
    files = {"case.toml": "title = 'theirs'", "lock.json": "{}", "repro.py": "theirs"}
    _, case = imported(ISSUE, [zipped(tmp_path / "a.zip", files)])
    assert case.spec.title != "theirs"
    assert not (case.path / "lock.json").exists()
    assert case.read("attached-repro.py") == b"theirs"


def test_a_model_with_no_script_gets_labs_own(imported, tmp_path):
    (tmp_path / "net.onnx").write_bytes(b"model")
    _, case = imported("This model crashes TVM 0.26.0.", [tmp_path / "net.onnx"])
    assert case.read("model.onnx") == b"model"
    assert b"Compile model.onnx with TVM" in case.read("repro.py")


def test_an_attached_script_is_the_script(imported, tmp_path):
    (tmp_path / "bug.py").write_text("import tvm\nimport scipy\n")
    _, case = imported("See the file.", [tmp_path / "bug.py"])
    assert (case.read("repro.py"), case.spec.pins.packages) == (
        b"import tvm\nimport scipy\n",
        ("scipy",),
    )


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "..\\outside", "C:/outside"])
def test_a_path_that_leaves_the_folder_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="leaves its folder"):
        unpack(zipped(tmp_path / "a.zip", {name: "x"}), tmp_path / "in", Allowance())
    assert not (tmp_path / "outside").exists()


def test_a_link_is_refused(tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as tar:
        link = tarfile.TarInfo("up")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        tar.addfile(link)
        tar.addfile(tarfile.TarInfo("up/outside"), io.BytesIO())
    with pytest.raises(InputError, match="a link"):
        unpack(tmp_path / "a.tar.gz", tmp_path / "in", Allowance())
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    ("files", "allowance"),
    [({"big": bytes(3 << 20)}, {"bytes": 1 << 20}), ({"a": "", "b": "", "c": ""}, {"files": 2})],
    ids=["bytes", "files"],
)
def test_limits(tmp_path, files, allowance):
    with pytest.raises(InputError, match="more than"):
        unpack(zipped(tmp_path / "a.zip", files), tmp_path / "in", Allowance(**allowance))
    assert sum(path.stat().st_size for path in (tmp_path / "in").iterdir()) <= 1 << 20


def test_a_damaged_archive_leaves_no_case(imported, tmp_path):
    (tmp_path / "a.zip").write_bytes(b"PK not really")
    with pytest.raises(InputError, match="cannot be unpacked"):
        imported(ISSUE, [tmp_path / "a.zip"])
    assert not (tmp_path / "report-0").exists()
