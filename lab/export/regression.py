"""Adds to a case the pytest file that fails as it does, found by running each form."""

import re
from dataclasses import dataclass, replace

from lab import progress
from lab.case.model import Case, Signature
from lab.case.variants import variant_of
from lab.environment.locks import lock_for
from lab.environment.stack import packages_layer
from lab.errors import LabError
from lab.export.pytest_form import TestSetup, forms_of
from lab.folders import encode_script, short_name
from lab.outcome.model import Outcome
from lab.outcome.signature import signature_of
from lab.python_source import decode_script
from lab.trial import Prepared
from lab.trial.attempt import judged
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
    file: str
    checked: bool  # it was run, and failed as the case does


def add_test(
    box: WarmContainer,
    case: Case,
    outcome: Outcome,
    signature: Signature | None,
    under_pytest: bool,
) -> tuple[Case, RegressionTest]:
    """`outcome` is how the case's script fails, and `signature` what it was judged by."""
    variant = variant_of(case, box.prepared.setup.variant.name)
    content = case.read(variant.script)
    if variant.test or outcome.test or under_pytest:
        return case, RegressionTest(variant.script, checked=True)
    words = re.findall(r"[a-z0-9]+", short_name(case).lower())
    name = "_".join(["test", *words[words[:1] == ["test"] :]])[:60]
    while f"{name}.py" in case.files or name == "test":
        name += "_case"
    source, file = decode_script(content, variant.script), f"{name}.py"
    needs, wanted = _expectation(outcome, signature)
    reads = any(x.rpartition("/")[2] in source for x in case.files if not x.endswith(".py"))
    others = any(not x.endswith((".py", ".onnx")) for x in case.files) or case.links
    needs = replace(needs, folder=reads or bool(others or case.folders))
    forms = [encode_script(text) for text in forms_of(name, source, variant, needs)]
    # The container holds the case as it was given.
    files = {name: x for name, x in case.files.items() if isinstance(x, bytes)}
    files[_DRIVER] = _RUN_PYTEST.format(file).encode()
    # To see a hang once more would take the whole time limit.
    if outcome.kind != "timeout" and (wheels := _pytest_wheels(box.prepared)) is not None:
        for form in forms:
            if _fails(box, case, files | wheels | {file: form}, wanted):
                return replace(case, files=case.files | {file: form}), RegressionTest(file, True)
    return replace(case, files=case.files | {file: forms[-1]}), RegressionTest(file, False)


def _fails(box: WarmContainer, case: Case, files: dict[str, bytes], wanted: Signature) -> bool:
    """Whether pytest gives the wanted failure, in as many runs as the trial repeats."""
    tested = replace(case, files=case.files | files)
    invocation = Invocation([f"./{_DRIVER}"], files, signature=wanted)
    for _ in range(box.prepared.setup.trial.repeat):
        run = judged(tested, box.run, invocation, under_pytest=True)
        if run.judgement.verdict == "reproduced" and run.outcome.exit_code in (None, 1):
            return True
    return False


def _expectation(outcome: Outcome, signature: Signature | None) -> tuple[TestSetup, Signature]:
    """What the test needs in order to fail, and how it then fails under pytest."""
    own = signature_of(outcome)
    if outcome.origin == "thread":
        return TestSetup(threads=True), Signature(output=f"^E +{outcome.type}")
    if outcome.kind == "ok" or outcome.origin:
        printed = (signature and signature.output) or (own and (own.message or outcome.type))
        needs = TestSetup(printed=(printed or "").removeprefix(r"^\s*"))
        return needs, Signature(type="AssertionError", message="^it printed ")
    if outcome.kind == "exit" or own is None:
        return TestSetup(), Signature(type="AssertionError", message="^exit code ")
    # pytest adds its own words to a bare `assert`.
    is_bare = outcome.type == "AssertionError" and not outcome.message
    return TestSetup(), own.replace(statement=own.statement if is_bare else None, callers=())


def _pytest_wheels(prepared: Prepared) -> dict[str, bytes] | None:
    """pytest is pure Python, so it runs from its wheels and nothing has to be installed."""
    if prepared.spec.lock.version_of("pytest"):
        return {}
    settings, layer = prepared.settings, prepared.installed.layer
    wish = prepared.spec.lock.request.replace(packages=("pytest",), tvm_wheel=None, negotiable=())
    try:
        inputs = packages_layer(settings, layer, lock_for(settings, wish)).inputs()
    except LabError as error:
        progress.notice(f"The test cannot be run without pytest. {error.message}")
        return None
    wheels = [x for name, x in inputs.items() if name.endswith(".whl")]
    return {
        f"lab_{i}.whl": x if isinstance(x, bytes) else x.read_bytes() for i, x in enumerate(wheels)
    }
