import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from lab.case.load import load_case, parse_case_file
from lab.case.variants import variant_for, variant_of
from lab.errors import InputError

CLEAN = """\
title = "A bug"

[pins]
tvm = "84fa62617bcd"
date = 2020-09-09
python = "3.10"
llvm = "10"
packages = [
    "torch==1.6.0",
]

[signature]
type = "TVMError"
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "repro.py").write_text("pass\n")
        (tmp_path / "case.toml").write_bytes(
            content if type(content) is bytes else content.encode()
        )
        return load_case(tmp_path)

    return load


def test_a_clean_file(load):
    case = load(CLEAN)
    assert case.spec.pins.python == "3.10"
    assert case.spec.pins.date == datetime.date(2020, 9, 9)
    assert list(case.files) == ["repro.py"]
    assert not case.bundled


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.replace('"3.10"', "3.10"),
        CLEAN.replace('"10"', "10"),
        CLEAN.replace('"3.10"', '" 3.10 "'),
        CLEAN.replace("2020-09-09", '"2020-09-09"'),
        CLEAN.replace("84fa62617bcd", "84FA62617BCD"),
        CLEAN.replace("torch==", "torch == "),
    ],
)
def test_a_file_as_people_save_it_is_the_same_case(load, saved):
    assert load(saved).spec == load(CLEAN).spec


@pytest.mark.parametrize(
    ("old", "new", "cause", "advice"),
    [
        ("python =", "pyhton =", "line 6: pins.pyhton: there is no such key", "python"),
        ("title =", "titel =", "line 1: titel: there is no such key", "title"),
        ("[signature]", "[signatur]", "line 12: signatur", "signature"),
        ("\n[pins]", 'llvm = "9"\n[pins]', "line 2: llvm", "under [pins]"),
        ('type = "', 'device = "', "line 13: signature.device", "above the first heading"),
        ("==1.6.0", "=1.6.0", "line 8: pins.packages: 'torch=1.6.0'", "schema"),
        ('"3.10"', "3.10.2", "line 6", "quotes"),
        ('"3.10"', "\u201c3.10\u201d", "line 6", "U+201C"),
        ('type = "TVMError"', 'message = "a\\d"', "line 13", "single quotes"),
        ('type = "TVMError"', "message = '('", "line 13: signature.message", "schema"),
        ('type = "TVMError"', "", "line 12: signature: it is empty", "schema"),
        ("2020-09-09", "20200909", "line 5: pins.date", "schema"),
        ('title = "A bug"', 'title = "x"\nformat = 2', "format 2", "Upgrade"),
        ('title = "A bug"', 'title = "x"\nscript = "rpro.py"', "rpro.py is not in", "repro.py"),
    ],
)
def test_a_broken_file_gets_its_line_and_field(load, old, new, cause, advice):
    with pytest.raises(InputError) as error:
        load(CLEAN.replace(old, new))
    assert cause in error.value.message
    assert advice in error.value.advice


@pytest.mark.parametrize(
    "line",
    [
        'script = "../x.py"',
        'script = "/etc/passwd"',
        'needs = [{file = "a/../../b", source = ""}]',
        'pins.tvm = "--upload-pack=x"',
        'pins.tvm = "../tvm"',
        'pins.tvm = "/home/me/tvm"',
        'pins.base = "debian\\nRUN id"',
        'pins.python = "3.11; id"',
        'pins.packages = ["--index-url=http://127.0.0.1"]',
        'pins.packages = ["onnx\\n-e ."]',
        'pins.packages = ["x @ file:///tmp/x.whl"]',
        'pins.conda = ["other::python"]',
        'pins.conda = ["-c other"]',
        'pins.cmake_options = {"-P" = "x"}',
        'pins.cmake_options = {A = "$(id)"}',
        'fix.commit = "--all"',
        'variants."../x" = {}',
    ],
)
def test_no_field_leaves_the_case_or_adds_an_option(tmp_path, line):
    with pytest.raises(InputError, match="line 2"):
        parse_case_file(f'title = "x"\n{line}\n', tmp_path)


def test_a_link_out_of_the_case_is_refused(load, tmp_path):
    (tmp_path / "data").symlink_to(tmp_path.parent)
    with pytest.raises(InputError, match="leaves the case"):
        load(CLEAN)


@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text("[]\"'=.\n 1a{}", max_size=4))
def test_any_slip_of_the_hand_is_read_or_explained(position, cut, typed):
    try:
        assert parse_case_file(CLEAN[:position] + typed + CLEAN[position + cut :], "x").format == 1
    except InputError as error:
        assert "line" in error.message
        assert error.advice


def test_a_port_applies_from_its_version_and_leaves_the_old_pins_behind(load):
    case = load(
        CLEAN
        + '[variants.control]\nexpect = "passed"\n'
        + '[variants.port]\napplies_from = "0.25.0"\npins.packages = ["onnx"]\n'
    )
    assert variant_for(case, Version("0.19.0")).name == "default"
    port = variant_for(case, Version("0.25.0rc0"))
    assert (port.name, port.pins.packages, port.pins.date) == ("port", ("onnx",), None)
    control = variant_of(case, "control")
    assert (control.pins, control.expect) == (case.spec.pins, "passed")
    with pytest.raises(InputError) as error:
        variant_of(case, "contrl")
    assert "Did you mean control" in error.value.advice
