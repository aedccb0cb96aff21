"""The cases that ship with lab: that they are in order, and that they do what they record."""

import ast
import re

import pytest

from lab.case.load import load_case
from lab.case.variants import variant_names, variant_of
from lab.project.releases import wheel_table
from lab.trial.model import Trial
from lab.trial.planning import stored_locks
from lab.trial.resolving import resolve_trial
from tests.support.cli import ROOT

FOLDERS = sorted((ROOT / "cases").glob("case-*"))
WHEEL_CASES = [
    case for case in map(load_case, FOLDERS) if case.spec.pins.tvm in wheel_table()["uploaded"]
]
CONFIRMED = [case for case in WHEEL_CASES if case.spec.confirmed]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def each_form(cases):
    forms = [(case, name) for case in cases for name in variant_names(case)]
    ids = [f"{case.name}-{name}" for case, name in forms]
    return pytest.mark.parametrize(("case", "variant"), forms, ids=ids)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_bundled_case_loads_and_its_scripts_parse(folder):
    case = load_case(folder)
    assert case.bundled
    assert case.spec.signature
    for name in variant_names(case):
        assert ast.parse(case.read(variant_of(case, name).script)).body


def test_the_readme_names_the_very_cases_that_are_not_confirmed():
    sentence = re.search(
        r"\*\*Not yet confirmed:\*\*(.*?)\.\s", (ROOT / "README.md").read_text(), re.S
    )
    unconfirmed = {case.name for case in map(load_case, FOLDERS) if not case.spec.confirmed}
    assert set(re.findall(r"case-[\w-]+", sentence[1])) == unconfirmed


@each(WHEEL_CASES)
def test_a_wheel_case_is_named_after_its_report(case):
    assert case.spec.report.endswith("/" + case.name.removeprefix("case-"))


@each(WHEEL_CASES)
def test_a_signature_is_a_guess_until_the_case_is_confirmed(case):
    assert case.spec.signature.guess == (case.spec.confirmed is None)


@each_form(WHEEL_CASES)
def test_a_wheel_case_ships_a_current_lock(case, variant, settings):
    trial = Trial(case, variant=variant)
    resolved = resolve_trial(trial, settings)
    locked = [lock.request for lock in stored_locks(case)]
    assert resolved.requirements().request in locked, f"run `lab lock {case.name}`"


def run(lab, case, runtime, *options):
    finished = lab("run", case.name, "--runtime", runtime, "--json", *options)
    if case.spec.device == "gpu" and finished.json.get("verdict") == "skipped":
        pytest.skip(finished.json["reason"])
    assert finished.code == 0, finished.stdout
    return finished.json


@pytest.mark.slow
@each_form(CONFIRMED)
def test_a_confirmed_case_gives_its_recorded_verdict(lab, runtime, case, variant):
    result = run(lab, case, runtime, "--variant", variant)
    assert result["verdict"] == variant_of(case, variant).expect


@pytest.mark.slow
@each([case for case in CONFIRMED if case.spec.fix and case.spec.fix.release])
def test_a_case_passes_on_its_fix(lab, runtime, case):
    result = run(lab, case, runtime, "--tvm", case.spec.fix.release)
    assert result["verdict"] == "passed"
    assert result["environment"]["tvm"]["version"] == case.spec.fix.release
