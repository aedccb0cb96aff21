"""Lab as a Python library: one import, and the refusals of the command line."""

import subprocess
import sys
from pathlib import Path

import pytest

import lab
from tests.support.cli import ROOT


@pytest.fixture
def case():
    return lab.load_case(ROOT / "cases/case-20117")


def test_importing_the_package_imports_nothing_else_of_it():
    code = "import sys, lab; print(*(x for x in sys.modules if x.startswith(('lab', 'pydantic'))))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["lab"]


@pytest.mark.parametrize("name", lab.__all__)
def test_every_public_name_can_be_called(name):
    assert callable(getattr(lab, name))


def test_a_name_that_is_not_public_is_an_attribute_error():
    with pytest.raises(AttributeError, match="run_trail"):
        lab.run_trail  # noqa: B018


def test_a_type_checker_knows_the_interface(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "import lab\n"
        "result = lab.run_trial(lab.Trial(lab.find_case('case-20117'), tvm='0.26.0'))\n"
        "verdict: str = result.verdict\n"
        "lab.Trial(lab.find_case('case-20117'), repeat='3')\n"
    )
    command = [sys.executable, "-m", "mypy", "--no-error-summary", str(program)]
    errors = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    assert len(errors) == 1 and ':4: error: Argument "repeat"' in errors[0], errors
    assert (ROOT / "lab/py.typed").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"ofline": True}, "offline"),
        ({"jobs": 0}, "jobs"),
        ({"runtime": "podman"}, "runtime"),
        ({"timeout": -1}, "timeout"),
    ],
)
def test_a_bad_setting_is_refused(flags, words):
    with pytest.raises(lab.InputError) as refusal:
        lab.load_settings(**flags)
    assert words in f"{refusal.value.message} {refusal.value.advice}"


def test_folders_of_cases_may_be_paths(tmp_path):
    folders = (tmp_path / "a:b", Path("/srv/cases"))
    assert lab.load_settings(cases=folders).cases == folders


@pytest.mark.parametrize(
    "arguments",
    [{"repeat": 0}, {"device": "cuda"}, {"expect": "fails"}, {"tvm": 0.26}, {"pins": {}}],
    ids=str,
)
def test_a_bad_trial_is_refused_when_it_is_made(case, arguments):
    with pytest.raises(lab.InputError, match=next(iter(arguments))):
        lab.Trial(case, **arguments)


@pytest.mark.parametrize("arguments", [{"confidence": 1}, {"repeat": 0}, {"metric": ""}], ids=str)
def test_a_bad_request_is_refused_when_it_is_made(case, arguments):
    with pytest.raises(lab.InputError, match=next(iter(arguments))):
        lab.Request(lab.Trial(case), "0.27.0", "0.26.0", **arguments)
