"""Whether other projects' test files end under lab as they do under plain pytest.

    python -m benchmarks.other_suites [COUNT [SEED]]

The files are a seeded sample of the suites that numpy and onnx ship in their wheels, and of
Python's own if this Python has it. Each is copied out and given to `lab run`, and then to pytest
in the same environment with no harness. The two must agree on the verdict and on every test.
"""

import random
import shlex
import shutil
import sys
import sysconfig
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from lab import Pins, Result, Settings, Trial, find_case, load_settings, run_trial
from lab.case.script import import_tvm_case
from lab.folders import copy_command
from lab.runtime.protocol import execute
from lab.trial import prepare_trial

TVM = "0.26.0"
PINS = Pins(packages=("hypothesis", "onnx", "onnxruntime", "parameterized", "pytest"))
SECONDS = 90
_VERDICTS = {0: "passed", 5: "skipped", 124: "timeout", 137: "timeout"}


def suites(settings: Settings) -> dict[str, list[Path]]:
    prepared = prepare_trial(Trial(import_tvm_case(), TVM, pins=PINS), settings, to_run=False)
    packages = Path(prepared.runtime.locate(prepared.installed.layer.stack[1]), "python")
    return {
        "Python": sorted(Path(sysconfig.get_path("stdlib"), "test").glob("test_*.py")),
        "numpy": sorted(packages.glob("numpy/**/tests/test_*.py")),
        "onnx": sorted(packages.glob("onnx/test/**/*_test.py")),
    }


def sample(settings: Settings, count: int, seed: int) -> list[tuple[str, Path]]:
    files = [(name, path) for name, paths in suites(settings).items() for path in paths]
    return random.Random(seed).sample(files, count)


def under_lab(result: Result) -> tuple[str, Counter[str]]:
    is_timeout = result.outcome and result.outcome.kind == "timeout"
    words = {"error": "failed", "xpassed": "passed", "xfailed": "skipped"}
    endings = Counter(words.get(test.outcome, test.outcome) for test in result.tests)
    return "timeout" if is_timeout else result.verdict, endings


def under_pytest(trial: Trial, settings: Settings) -> tuple[str, Counter[str]]:
    """Its exit code and its JUnit file. A run in which every test is skipped counts as skipped."""
    prepared, case = prepare_trial(trial, settings), trial.case
    prepared.install_compiler()
    pytest = shlex.join(["python", "-m", "pytest", "-q", f"./{case.spec.script}"])
    command = (
        f"{copy_command(case, '$LAB_INPUT/case')}\n"
        f'timeout -k 5 {SECONDS} {pytest} --junitxml="$LAB_OUTPUT/junit.xml" </dev/null'
    )
    with tempfile.TemporaryDirectory() as folder:
        code = execute(
            prepared.runtime, replace(prepared.job(command, []), output=Path(folder))
        ).code
        report = Path(folder, "junit.xml")
        tests = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    endings = {}
    for test in (test for test in tests if test.get("classname")):
        tags, name = {child.tag for child in test}, (test.get("classname"), test.get("name"))
        if endings.get(name) != "failed":
            is_failure = tags & {"failure", "error"}
            endings[name] = "failed" if is_failure else "skipped" if "skipped" in tags else "passed"
    all_skipped = code == 0 and set(endings.values()) == {"skipped"}
    return "skipped" if all_skipped else _VERDICTS.get(code, "failed"), Counter(endings.values())


def compare(path: Path, settings: Settings) -> tuple[tuple[str, Counter[str]], ...]:
    """How the file ends under lab, and under plain pytest."""
    settings = replace(settings, timeout=SECONDS)
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(find_case(shutil.copy(path, folder), settings), TVM, pins=PINS)
        return under_lab(run_trial(trial, settings)), under_pytest(trial, settings)


def main(count: str = "200", seed: str = "0") -> None:
    settings, totals = load_settings(runtime="local"), Counter[str]()
    for suite, path in sample(settings, int(count), int(seed)):
        ours, theirs = compare(path, settings)
        agree = ours == theirs or ours[0] == theirs[0] == "timeout"
        totals.update([suite, ours[0], "alike" if agree else "different"])
        totals["tests"] += ours[1].total()
        print("same" if agree else "DIFFERENT", suite, path.name, ours, theirs, flush=True)
    print(dict(totals))


if __name__ == "__main__":
    main(*sys.argv[1:])
