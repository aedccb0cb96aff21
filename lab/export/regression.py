"""Add a pytest regression test to a case, and run the test to check that it fails the same way."""

import re
from dataclasses import dataclass, replace

from lab import progress
from lab.case.model import Case, Signature
from lab.case.variants import variant_of
from lab.environment.locks import lock_for
from lab.environment.stack import packages_layer
from lab.errors import LabError
from lab.export.pytest_form import TestSetup, pytest_forms
from lab.folders import encode_script, short_name
from lab.outcome.model import Outcome
from lab.outcome.signature import signature_of
from lab.python_source import decode_script
from lab.trial import Prepared
from lab.trial.attempt import run_and_judge
from lab.trial.harness import Invocation
from lab.trial.reruns import WarmContainer

_DRIVER = "lab_run_test.py"
_RUN_PYTEST = """\
import glob, os, sys
sys.path += map(os.path.abspath, glob.glob("lab_*.whl"))
import pytest
sys.exit(pytest.main(["-p", "no:cacheprovider", {!r}]))
"""


@dataclass(frozen=True)
class RegressionTest:
    """The pytest file of an exported case, and whether lab saw it reproduce the failure."""

    file: str
    checked: bool  # True if the test was run and failed in the same way as the case


def add_test(
    container: WarmContainer,
    case: Case,
    outcome: Outcome,
    signature: Signature | None,
    under_pytest: bool,
) -> tuple[Case, RegressionTest]:
    """Return the case with a pytest file added that reproduces its failure, and that test.

    `outcome` is how the case's script failed, and `signature` is what that run was matched against.
    A script that is already a test is used as it is.
    """
    variant = variant_of(case, container.prepared.setup.variant.name)
    content = case.read(variant.script)
    if variant.test or outcome.test or under_pytest:
        return case, RegressionTest(variant.script, checked=True)
    words = re.findall(r"[a-z0-9]+", short_name(case).lower())
    name = "_".join(["test", *words[words[:1] == ["test"] :]])[:60]
    while f"{name}.py" in case.files or name == "test":
        name += "_case"
    source, file = decode_script(content, variant.script), f"{name}.py"
    needs, wanted = _expectation(outcome, signature)
    names_data_file = any(
        x.rpartition("/")[2] in source for x in case.files if not x.endswith(".py")
    )
    has_other_files = any(not x.endswith((".py", ".onnx")) for x in case.files) or case.links
    needs = replace(needs, folder=names_data_file or bool(has_other_files or case.folders))
    forms = [encode_script(text) for text in pytest_forms(name, source, variant, needs)]
    # The container already has the case's original files, so only in-memory files are sent.
    files = {name: x for name, x in case.files.items() if isinstance(x, bytes)}
    files[_DRIVER] = _RUN_PYTEST.format(file).encode()
    # The test of a hang is not run, since that would take the whole time limit.
    if outcome.kind != "timeout" and (wheels := _pytest_wheels(container.prepared)) is not None:
        for form in forms:
            if _fails(container, case, files | wheels | {file: form}, wanted):
                return replace(case, files=case.files | {file: form}), RegressionTest(file, True)
    return replace(case, files=case.files | {file: forms[-1]}), RegressionTest(file, False)


def _fails(
    container: WarmContainer, case: Case, files: dict[str, bytes], wanted: Signature
) -> bool:
    """Return whether the test fails under pytest as `wanted` describes.

    It gets as many runs as the trial's `repeat`, and one matching run is enough.
    """
    tested = replace(case, files=case.files | files)
    invocation = Invocation([f"./{_DRIVER}"], files, signature=wanted)
    for _ in range(container.prepared.setup.trial.repeat):
        run = run_and_judge(tested, container.run, invocation, under_pytest=True)
        if run.judgement.verdict == "reproduced" and run.outcome.exit_code in (None, 1):
            return True
    return False


def _expectation(outcome: Outcome, signature: Signature | None) -> tuple[TestSetup, Signature]:
    """Return the setup that a test needs in order to fail, and its signature under pytest."""
    observed = signature_of(outcome)
    if outcome.origin == "thread":
        return TestSetup(threads=True), Signature(output=f"^E +{outcome.type}")
    if outcome.kind == "ok" or outcome.origin:
        printed = (signature and signature.output) or (
            observed and (observed.message or outcome.type)
        )
        needs = TestSetup(printed=(printed or "").removeprefix(r"^\s*"))
        return needs, Signature(type="AssertionError", message="^it printed ")
    if outcome.kind == "exit" or observed is None:
        return TestSetup(), Signature(type="AssertionError", message="^exit code ")
    # pytest adds its own message to a bare `assert`, so the statement is matched instead.
    is_bare = outcome.type == "AssertionError" and not outcome.message
    return TestSetup(), observed.replace(
        statement=observed.statement if is_bare else None, callers=()
    )


def _pytest_wheels(prepared: Prepared) -> dict[str, bytes] | None:
    """Return the wheels of pytest and its dependencies, by file name.

    Pytest is pure Python, so it runs from its wheels without being installed. The result is empty
    if the environment already has pytest, and None if the wheels cannot be obtained.
    """
    if prepared.spec.lock.version_of("pytest"):
        return {}
    settings, layer = prepared.settings, prepared.installed.layer
    request = prepared.spec.lock.request.replace(
        packages=("pytest",), tvm_wheel=None, negotiable=()
    )
    try:
        inputs = packages_layer(settings, layer, lock_for(settings, request)).inputs()
    except LabError as error:
        progress.notice(f"The test cannot be run without pytest. {error.message}")
        return None
    wheels = [x for name, x in inputs.items() if name.endswith(".whl")]
    return {
        f"lab_{i}.whl": x if isinstance(x, bytes) else x.read_bytes() for i, x in enumerate(wheels)
    }
