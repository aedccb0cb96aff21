"""A reduced case shows the same bug, and not another with the same words."""

import pytest

from lab.reduce.values import feeding_statements
from tests.support.cli import USUAL
from tests.support.versions import VERSION

# Without its loop, `want` is all zeros, and the comparison fails on any TVM.
FILLED = """\
print("starting")
want = [0, 0, 0]
for i in range(3):
    want[i] = i * i
unused = len(want)
{}
"""
LOOP = "for i in range(3):\n    want[i] = i * i\n"


def reduced(lab, target, *flags):
    done = lab("reduce", target, *USUAL, "--runtime", "local", *flags, "--json")
    assert done.code == 0, done.stdout
    return (lab.cwd / done.json["path"] / "repro.py").read_text(), done


def test_the_result_passes_on_a_release_where_the_original_passes(lab):
    check = (
        "import tvm_ffi\ngot = [0, 1, 4 if minor > 26 else 5]\nassert got == want, 'they differ'"
    )
    text, done = reduced(lab, lab.script(VERSION + FILLED.format(check)))
    assert "still pass on TVM 0.27.0" in done.stderr
    assert LOOP in text and "unused" not in text
    on_fixed = lab("run", done.json["path"], "--tvm", "0.27.0", "--runtime", "local", "--json")
    assert on_fixed.json["verdict"] == "passed"


def test_the_result_passes_under_the_cases_control_variant(lab):
    check = "import sys\ngot = [0, 1, 4 if sys.argv[1:] else 5]\nassert got == want, 'they differ'"
    lab.script(FILLED.format(check), "case/repro.py")
    control = '[variants.control]\narguments = ["safe"]\nexpect = "passed"\n'
    lab.script(f'title = "t"\n{control}', "case/case.toml")
    text, done = reduced(lab, "case")
    assert LOOP in text and "unused" not in text
    flags = ("--variant", "control", "--runtime", "local", "--json")
    assert lab("run", done.json["path"], *flags).json["verdict"] == "passed"


@pytest.mark.parametrize(
    ("check", "flags"),
    [
        ("assert [0, 1, 5] == want, 'they differ, want %s' % want", ()),
        ("assert [0, 1, 5] == want", ()),
        ("if [0, 1, 5] != want:\n    print('MISMATCH')", ("--match", "MISMATCH")),
    ],
)
def test_with_no_control_the_values_that_failed_stay(lab, check, flags):
    text, _ = reduced(lab, lab.script(FILLED.format(check)), *flags)
    assert LOOP in text and "unused" not in text and "starting" not in text


def test_what_feeds_a_check_is_followed_through_functions_and_calls_that_mutate():
    source = """\
import numpy as np
np.random.seed(1)
def fill(array):
    print("filling")
    array[0] = 1
other = np.zeros(2)
want = np.zeros(2)
fill(want)
print(want)
assert want.sum() == 0
"""
    kept = "\n".join(feeding_statements(source, ["assert want.sum() == 0"], []))
    assert all(part in kept for part in ("seed(1)", "array[0] = 1", "want = np", "fill(want)"))
    assert "other" not in kept and "print" not in kept
