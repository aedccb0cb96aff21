import ast
import datetime
import re
from pathlib import Path

import pytest

from lab.case.model import Pins
from lab.errors import InputError
from lab.outcome.compare import compare_with_report
from lab.outcome.model import Outcome
from tests.support.tvm_repo import TvmRepo

REPORTS = {path.name: path.read_text() for path in (Path(__file__).parent / "reports").iterdir()}
SCRIPT = "```python\nimport tvm\nprint(tvm.__version__)\n```\n"


def script_of(case):
    return case.read("repro.py").decode()


def test_mail(imported):
    draft, case = imported(REPORTS["mail.txt"])
    meant = """
import torch
from tvm import relay
class PadThenPool(torch.nn.Module):
    def __init__(self, width):
        super(PadThenPool, self).__init__()
        self.width = width
    def forward(self, image):
        padded = torch.nn.functional.pad(image, (self.width, 0, 0, self.width), "reflect")
        return torch.nn.functional.max_pool2d(padded, 2)
image = torch.ones(1, 1, 4, 4)
traced = torch.jit.trace(PadThenPool(1), image)
module_and_its_parameters_as_the_importer_returns_them_to_the_caller = (
    relay.frontend.from_pytorch(traced, [('image', image.shape)]))
"""
    assert ast.dump(ast.parse(script_of(case))) == ast.dump(ast.parse(meant))
    assert case.spec.pins == Pins(tvm="0c1d2e3f4", python="3.8", packages=("torch",))
    assert [(each.pin, each.wanted) for each in case.spec.deviations] == [
        ("os", "macOS"),
        ("torch", "1.7.0.dev20200801"),
    ]
    assert re.search(
        case.spec.signature.message, "Check failed: width.size() == 2: Each axis needs two widths"
    )
    assert not re.search(case.spec.signature.message, "Check failed: something else")
    assert case.spec.signature.guess
    assert case.spec.report.endswith("/issues/701")
    assert draft.warnings == []


def test_issue(imported):
    draft, case = imported(REPORTS["issue.md"])
    assert case.spec.title == "[Bug] A gather past the end crashes the VM"
    assert case.spec.pins == Pins(
        tvm="9f8e7d6c5",
        date=datetime.date(2025, 3, 4),
        base="ubuntu:22.04",
        python="3.10.12",
        llvm="15.0.7",
        packages=("onnxruntime==1.20.1", "onnx"),
    )
    assert (case.spec.signature.kind, case.spec.signature.type) == ("signal", "SIGSEGV")
    assert 'onnx.load("gather.onnx")' in script_of(case)
    assert [need.file for need in case.spec.needs] == ["gather.onnx"]
    assert "--attach" in draft.missing["gather.onnx"]


def test_thread_takes_the_first_script_and_doubts_later_posts(imported):
    draft, case = imported(REPORTS["thread.txt"])
    lines = REPORTS["thread.txt"].splitlines()
    assert script_of(case).splitlines() == lines[7 : lines.index("#2")]
    assert case.spec.pins == Pins(
        tvm="5566778899aabbccddeeff001122334455667788",
        base="ubuntu:20.04",
        compiler="7.5",
        llvm="9.0",
        cuda="10.2",
        packages=("torch",),
    )
    assert "later post" in draft.pins["llvm"].doubt
    assert case.spec.signature.types == ("SIGSEGV", "SIGABRT")
    assert "more scripts" in draft.warnings[-1]


def test_post_takes_its_signature_from_the_diagnostics(imported):
    _, case = imported(REPORTS["post.txt"])
    assert script_of(case).startswith("import tvm\n")
    assert script_of(case).endswith("# this is the line that raises\n")
    assert case.spec.pins.packages == ("numpy==1.19.*",)
    assert case.spec.signature.type == "DiagnosticError"
    printed = "In particular dimension 1 conflicts: 5 does not match 4."
    assert re.search(case.spec.signature.output, printed)


def test_notebook(imported):
    draft, case = imported(REPORTS["notebook.txt"])
    assert case.spec.title == "Reshape error in a notebook"
    assert case.spec.pins == Pins(python="3.6.9")
    assert script_of(case).startswith("# %matplotlib inline\nimport tvm\n")
    assert re.search(case.spec.signature.message, "Check failed: before == after (6 vs. 8) : ")
    assert set(draft.missing) == {"tvm", "date"}
    warning = draft.warnings[-1]
    number = int(re.search(r"`new_shape` is never defined.*report line (\d+)", warning)[1])
    assert "new_shape" in REPORTS["notebook.txt"].splitlines()[number - 1]


def test_each_pin_names_the_line_that_states_it(imported):
    _, case = imported(REPORTS["issue.md"])
    lines = case.read("report.txt").decode().splitlines()
    noted = re.findall(
        r'^\w+ = "(?:\w+:)?(\S+)" # line (\d+)', (case.path / "case.toml").read_text(), re.M
    )
    assert len(noted) >= 4
    for value, number in noted:
        assert value in lines[int(number) - 1]


def curly(text):
    return re.sub(r'"([^"\n]*)"', "\u201c\\1\u201d", text).replace("'", "\u2019")


@pytest.mark.parametrize("name", sorted(REPORTS))
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-32"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: curly(text).encode("cp1252"),
        curly,
        lambda text: re.sub(r"(?m)^", "> ", text),
        lambda text: "".join(f">> {line}".rstrip() + "\n" for line in text.splitlines()),
    ],
    ids=["crlf", "bom", "utf16", "utf32", "nbsp", "cp1252", "curly", "quoted", "twice"],
)
def test_the_way_a_report_was_saved_does_not_change_the_case(imported, name, saved):
    _, plain = imported(REPORTS[name])
    _, other = imported(saved(REPORTS[name]))
    for file in ("case.toml", "repro.py"):
        assert (other.path / file).read_text() == (plain.path / file).read_text()


def test_raw_mail_is_decoded_and_unflowed(imported):
    mail = (
        "From: list@example.org\nSubject: [I] [Bug] Cast fails [tvm]\n"
        "Date: Tue, 04 Mar 2025 10:00:00 -0000\nMIME-Version: 1.0\n"
        "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n"
        "someone opened a new issue, #9:\nURL: https://github.com/apache/tvm/issues/9\n\n"
        '   ```\n   import tvm\n   if tvm:\n       text =3D "two=20\nhalves"\n   ```\n'
    )
    _, case = imported(mail)
    assert script_of(case) == 'import tvm\nif tvm:\n    text = "two halves"\n'
    assert (case.spec.title, case.spec.pins.date) == ("[Bug] Cast fails", datetime.date(2025, 3, 4))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"x" * (20 * 2**20 + 1), "over 20 MB"),
        (bytes(range(256)) * 8, "binary"),
        (b"\x08\x08\x12\x07pytorch\x1a\x052.1.0:\x01\n\x01x\x12\x01y", "binary"),
        ("No mark says how to read this.".encode("utf-16-be"), "encoding"),
        (b" \n", "empty"),
        (b'{"cells": [{"cell_type": "code", "source": [', "JSON breaks at line 1"),
    ],
    ids=["large", "binary", "onnx", "utf16-bare", "empty", "cut-notebook"],
)
def test_what_is_no_report_is_refused(imported, tmp_path, content, said):
    with pytest.raises(InputError, match=said):
        imported(content)
    assert not (tmp_path / "report-0").exists()


def test_the_error_at_the_end_of_a_long_log_is_found(imported):
    log = "Running a pass\n" * 5000 + "KeyError: 'axis'\n"
    assert imported(f"```\n{log}```\n{SCRIPT}")[1].spec.signature.type == "KeyError"


def test_no_case_is_overwritten(imported, tmp_path):
    (tmp_path / "report-0").mkdir()
    (tmp_path / "report-0" / "repro.py").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        imported(SCRIPT)
    assert (tmp_path / "report-0" / "repro.py").read_text() == "mine"


def test_nothing_is_run(imported, tmp_path):
    imported(f"```\nimport tvm\nopen({str(tmp_path / 'ran')!r}, 'w')\n```")
    assert not (tmp_path / "ran").exists()


def test_a_script_that_cannot_be_mended_is_kept_and_its_line_named(imported):
    code = "import tvm\ndef build(:\nreturn tvm.build(x)\nx = 1\ny = 2\nz = 3\n"
    draft, case = imported(f"Look:\n```python\n{code}```\n")
    assert script_of(case) == code
    assert "repro.py line 2 (report line 4)" in draft.warnings[-1]


def test_blocks_of_one_script_are_joined(imported):
    report = (
        "```\nsize = 4\n```\nthen\n```\nimport tvm\nx = tvm.f(size)\n```\nand\n```\ntvm.g(x)\n```"
    )
    assert script_of(imported(report)[1]) == "size = 4\n\nimport tvm\nx = tvm.f(size)\n\ntvm.g(x)\n"


def test_a_report_with_no_date_takes_its_commits(imported, tmp_path):
    repo = TvmRepo(tmp_path / "tvm")
    repo.set_day("2021-07-15")
    commit = repo.commit({"README.md": "changed"}, "Change the README")
    draft, case = imported(f"TVM commit: {commit[:12]}\n{SCRIPT}", repo=str(repo.path))
    assert (case.spec.pins.tvm, case.spec.pins.date) == (commit, datetime.date(2021, 7, 15))
    assert draft.pins["date"].doubt


@pytest.mark.parametrize(
    ("written", "ref", "is_guess"),
    [
        ("0.14.dev0", "0.14.dev0", True),
        ("0.6.dev", "0.6.dev0", True),
        ("0.14.dev273", "0.14.dev273", False),
        ("commit c7b458e946bc", "0.26.0", False),
    ],
)
def test_the_pin_is_the_name_that_the_reporter_printed(imported, written, ref, is_guess):
    draft, case = imported(f"Date: 2023-08-09\nTVM: {written}\n{SCRIPT}")
    assert (case.spec.pins.tvm, bool(draft.pins["tvm"].doubt)) == (ref, is_guess)
    assert case.spec.deviations == ()


@pytest.mark.parametrize(
    ("system", "base", "wanted"),
    [
        ("Ubuntu 16.04", "ubuntu:20.04", ["ubuntu:16.04"]),
        ("Ubuntu 18.04.6", "ubuntu:20.04", ["ubuntu:18.04"]),
        ("Debian stretch", "debian:10", ["debian:9"]),
        ("Debian 10", "debian:10", []),
        ("Ubuntu 20.04", "ubuntu:20.04", []),
    ],
)
def test_no_base_has_a_glibc_below_2_28(imported, system, base, wanted):
    spec = imported(f"OS: {system}\n{SCRIPT}")[1].spec
    assert (spec.pins.base, [each.wanted for each in spec.deviations]) == (base, wanted)


@pytest.mark.parametrize(
    "said",
    [
        "- Python 3.10 \u2013 3.13",
        "Python: 3.10-3.13",
        "Python 3.10 to 3.13",
        "Python 3.10~3.13",
        "Python version between 3.10 and 3.13",
        "It supports Python from 3.10 to 3.13",
        "Needs at least Python 3.10",
    ],
)
def test_a_range_is_no_pin(imported, said):
    assert imported(f"{said}\n{SCRIPT}")[1].spec.pins.python is None
    assert imported(f"Seen with: Python 3.12\n\n{said}\n{SCRIPT}")[1].spec.pins.python == "3.12"


@pytest.mark.parametrize(
    "report",
    [
        "```python\nimport tvm\n" + "x = tvm.f(1, 2)\n" * 40_000 + "```",
        "Look:\nimport tvm\ndata = [\n" + "    1.5, 2.5,\n" * 50_000 + "]",
        "```\nimport tvm\ndata = [" + "1.5, " * 120_000 + "]\n```",
    ],
    ids=["fenced", "bare", "one-line"],
)
def test_a_script_over_the_limit_is_refused(imported, report):
    with pytest.raises(InputError, match="over 500 kB"):
        imported(report)


def test_a_log_over_that_limit_is_not_a_script(imported):
    log = "Running a pass over the module\n" * 30_000 + "KeyError: 'axis'\n"
    _, case = imported(f"import tvm\ntvm.f()\nIt prints this.\n{log}")
    assert (script_of(case), case.spec.signature.type) == ("import tvm\ntvm.f()\n", "KeyError")


def test_a_saved_page_gives_its_title_and_its_day(imported):
    page = "Skip to content\n# Cast fails\nann opened on Jun 3, 2023\nI use the unity branch.\n"
    _, case = imported(page + SCRIPT)
    assert (case.spec.title, case.spec.pins.tvm) == ("Cast fails", "unity")
    assert case.spec.pins.date == datetime.date(2023, 6, 3)


@pytest.mark.parametrize(("other", "is_guess"), [("macOS 13", True), ("Windows 11", False)])
def test_two_systems_make_a_guess_unless_they_are_wsl(imported, other, is_guess):
    draft, case = imported(f"Host: {other}\nOther: Ubuntu 22.04\n{SCRIPT}")
    assert (case.spec.pins.base, bool(draft.pins["base"].doubt)) == ("ubuntu:22.04", is_guess)


def test_a_module_that_nothing_supplies_is_missing(imported, tmp_path):
    (tmp_path / "given.py").write_text("")
    code = "import os, tvm, numpy, given\nfrom my_model import net\nfrom PIL import Image"
    draft, case = imported(f"TVM: 0.26.0\n```python\n{code}\n```", [tmp_path / "given.py"])
    assert [what for what in draft.missing if "module" in what] == ["module my_model"]
    assert case.spec.pins.packages == ("pillow",)


def test_a_crash_keeps_the_last_function_of_tvm_that_the_report_shows(imported):
    dump = """Fatal Python error: Segmentation fault

Current thread 0x00007f00 (most recent call first):
  File "/opt/tvm/python/tvm/_ffi/_ctypes/packed_func.py", line 9 in __call__
  File "/opt/tvm/python/tvm/relax/vm_build.py", line 8 in build
  File "/opt/mine.py", line 7 in main
"""
    draft, case = imported(f"```\n{dump}```\n{SCRIPT}")
    assert case.spec.signature.frames == ("build",)
    assert not any("any SIGSEGV" in warning for warning in draft.warnings)
    draft, case = imported(f"Segmentation fault\n{SCRIPT}")
    assert case.spec.signature.frames == ()
    assert "any SIGSEGV" in draft.warnings[0]


def test_an_exception_with_no_message_keeps_its_place(imported):
    traceback = r"""Traceback (most recent call last):
  File "C:\me\run.py", line 3, in <module>
  File "C:\py\site-packages\tvm\relax\fold.py", line 9, in fold_shape
    assert shape
AssertionError
"""
    signature = imported(f"```\n{traceback}```\n{SCRIPT}")[1].spec.signature
    assert (signature.type, signature.frames) == ("AssertionError", ("fold_shape",))


def test_a_quoted_message_outweighs_the_titles_own_words(imported):
    report = "# InternalError: the check is far too strict\nIt gives the message `Axis 1 is not 1.`"
    run = Outcome(kind="exception", type="InternalError", message="Axis 2 is not 1.")
    assert compare_with_report(imported(report)[1], run, "").comparison.found == "all"


@pytest.mark.parametrize(
    ("version", "code", "pin"),
    [
        ("0.14", "from tvm import relax", "latest"),
        ("0.21.0", "import tvm.relay", "latest"),
        ("0.14.dev0", "from tvm import relax", "0.14.dev0"),
        (
            "0.14.0",
            "import tvm\ntry:\n    import tvm.relax\nexcept ImportError:\n    pass",
            "0.14.0",
        ),
    ],
)
def test_a_release_that_cannot_run_the_script_is_set_aside(imported, version, code, pin):
    spec = imported(f"TVM: {version}\n```python\n{code}\n```")[1].spec
    assert spec.pins.tvm == pin
    assert ["cannot run the script" in x.reason for x in spec.deviations] == [True] * (
        pin == "latest"
    )


@pytest.mark.parametrize(
    ("code", "device", "toolkit"),
    [
        ('tvm.target.Target("cuda")', "cpu", None),
        ('tvm.compile(f, target="cuda")', "cpu", "13.0"),
        ("tvm.build(f, tvm.target.cuda())", "cpu", "13.0"),
        ('target = "cuda"\ntvm.device(target)', "gpu", None),
        ("tvm.cuda(0)", "gpu", None),
        ("tvm.cpu(0)  # tvm.cuda(0)", "cpu", None),
    ],
)
def test_only_a_script_that_uses_the_card_needs_one(imported, code, device, toolkit):
    spec = imported(f"```python\nimport tvm\n{code}\n```")[1].spec
    assert (spec.device, spec.pins.cuda) == (device, toolkit)


def test_a_long_report_with_no_signature_gives_a_case_that_loads(imported):
    lines = [f"{n} gives `{n}` [{n}, 1] " + "\u7ed3\u679c\x7f\\" * 100 for n in range(300)]
    draft, case = imported("# Odd\n" + "\n".join(lines) + f"\n{SCRIPT}")
    assert case.spec.reported == draft.reported and case.spec.reported.text
