"""Scripts that are tests, under the real pytest and unittest."""

import re

import pytest

from lab.case.model import Pins
from tests.support.versions import VERSION

TESTS = """\
import pytest, sys

def test_fine():
    pass

@pytest.mark.parametrize("size", [1, 2])
def test_sizes(size):
    raise ValueError("size %s is wrong" % "abc"[size])
"""
UNITTEST = """\
import unittest

class Shapes(unittest.TestCase):
    def test_rank(self):
        {}

unittest.main(exit=False)
"""
MAIN = "if __name__ == '__main__':\n    "


@pytest.mark.parametrize(
    "start",
    [
        "",
        MAIN + "pytest.main([__file__])",
        MAIN + "sys.exit(pytest.main())",
        MAIN + "import tvm.testing; tvm.testing.main()",
        MAIN + "import subprocess; subprocess.run([sys.executable, '-m', 'pytest', __file__])",
    ],
)
def test_however_pytest_starts_the_outcome_is_the_failing_tests(judged, start):
    result = judged(TESTS + start, name="test_sizes.py")
    outcome = result.outcome
    assert (result.verdict, outcome.test) == ("failed", "test_sizes[1]")
    assert str(outcome) == "ValueError: size b is wrong"
    assert [(frame.function, frame.line) for frame in outcome.frames] == [("test_sizes", 8)]
    assert [other.test for other in outcome.others if other.test] == ["test_sizes[2]"]


def test_any_failing_test_can_be_the_reported_one(judged):
    result = judged(TESTS, {"message": "size c"})
    assert (result.verdict, result.outcome.test) == ("reproduced", "test_sizes[2]")


def test_a_node_runs_one_test(judged, runtime):
    assert judged(TESTS, name="t.py::test_fine", runtime=runtime).verdict == "passed"
    assert (
        judged(TESTS, name="t.py::test_sizes[2]", runtime=runtime).outcome.test == "test_sizes[2]"
    )


@pytest.mark.parametrize(
    ("body", "test", "failure"),
    [
        ("self.assertEqual(1, 2)", "Shapes::test_rank", "AssertionError: 1 != 2"),
        ("with self.subTest(n=3): 1 / 0", "Shapes::test_rank (n=3)", "ZeroDivisionError"),
    ],
)
def test_unittest_gives_the_test_and_its_exception(judged, body, test, failure):
    outcome = judged(UNITTEST.format(body)).outcome
    assert (outcome.test, outcome.statement) == (test, body)
    assert str(outcome).startswith(failure)


@pytest.mark.parametrize(
    ("source", "name", "why"),
    [
        ("import pytest\ndef test_a(): pytest.skip('no card')", "t.py", "no card"),
        (UNITTEST.format("self.skipTest('no card')"), "t.py", "no card"),
        ("import pytest\npytest.importorskip('absent')", "t.py", "absent"),
        (TESTS, "t.py::test_sizes[9]", "none was found"),
    ],
)
def test_a_run_in_which_no_test_ran_is_skipped(judged, source, name, why):
    result = judged(source, name=name)
    assert result.verdict == "skipped"
    assert why in result.reason


def test_other_tests_do_not_pass_for_the_reported_one(judged):
    source = "import pytest\ndef test_a(): pass\ndef test_b(): pytest.skip('no card')"
    assert judged(source, {"test": "test_b"}).verdict == "skipped"


def test_a_file_that_fails_on_import_gives_that_error(judged):
    outcome = judged("from os import absent\ndef test_a(): pass").outcome
    assert (outcome.type, outcome.statement) == ("ImportError", "from os import absent")


def test_a_crash_names_its_test(judged):
    source = "import ctypes, pytest\ndef test_a(): pass\ndef test_b(): ctypes.string_at(0)\n"
    outcome = judged(source + MAIN + "pytest.main([__file__])").outcome
    assert (outcome.type, outcome.test) == ("SIGSEGV", "test_b")
    assert outcome.frames[0].function == "test_b"
    assert any(frame.native for frame in outcome.frames)


def test_a_pattern_does_not_match_the_source_that_pytest_quotes(judged):
    source = "def test_a():\n    note = 'outputs differ'\n    assert absent, 'outputs differ'\n"
    result = judged(source, {"output": "outputs differ"})
    assert "outputs differ" in result.output()
    assert result.verdict == "failed"


def endings(result):
    return {test.id: test.outcome for test in result.tests}


def test_a_result_lists_each_test_in_pytests_words(judged):
    source = """\
import pytest
@pytest.fixture
def broken():
    raise OSError("no device")
def test_a(): pass
def test_b(): assert 0
def test_c(broken): pass
def test_d(): pytest.skip("later")
@pytest.mark.xfail
def test_e(): assert 0
@pytest.mark.xfail
def test_f(): pass
"""
    words = ["passed", "failed", "error", "skipped", "xfailed", "xpassed"]
    assert list(endings(judged(source)).values()) == words


@pytest.mark.parametrize(
    "source",
    [
        "import os\nif os.name == 'posix':\n    def test_bug(): 1 / 0",
        "class Checks:\n    def test_bug(self): 1 / 0\nclass TestCpu(Checks): pass",
        "import sys\nentry = getattr(sys, 'main', None)\ndef test_bug(): 1 / 0",
        f"def test_bug(): 1 / 0\n{MAIN}print('run me with pytest')",
        f"def test_ok(): pass\ndef test_bug(): 1 / 0\n{MAIN}test_ok()",
        f"def test_bug(): 1 / 0\ndef main(): pass\n{MAIN}main()",
    ],
)
def test_pytest_decides_what_is_a_test(judged, source):
    result = judged(source, pins=Pins())
    assert (result.verdict, result.outcome.type) == ("failed", "ZeroDivisionError")
    assert result.outcome.test.endswith("test_bug")


@pytest.mark.parametrize("main", ["tvm.testing.main()", "raise SystemExit('use pytest')"])
def test_a_file_of_tests_runs_under_pytest_whatever_its_main_block_does(judged, main):
    result = judged(f"def test_a(): pass\n{MAIN}{main}", name="test_a.py")
    assert (result.verdict, endings(result)) == ("passed", {"test_a": "passed"})


@pytest.mark.parametrize("name", ["script.py", "test_bug.py"])
@pytest.mark.parametrize(
    "source",
    [
        f"def test_shape(size): 1 / size\n{MAIN}test_shape(0)",
        f"class Model:\n    def test(self): 1 / 0\n{MAIN}Model().test()",
        "def test_now(): 1 / 0\ntest_now()",
    ],
)
def test_a_program_with_a_function_that_is_named_like_a_test_runs_as_a_program(
    judged, source, name
):
    result = judged(source, name=name)
    assert (result.outcome.type, result.tests) == ("ZeroDivisionError", ())


def test_a_runner_behind_a_guard_of_another_form_does_not_make_a_program(judged):
    guard = "alone = __name__ == '__main__'\nif alone:\n    import gone\n    unittest.main()"
    result = judged(f"import unittest\ndef test_a(): pass\n{guard}", name="test_a.py")
    assert result.verdict == "passed"


def test_what_only_the_main_block_shows_still_counts(judged):
    source = f"def test_a(): pass\n{MAIN}print('1 of 1 outputs differ')"
    assert judged(source, {"output": "differ"}, name="test_a.py").verdict == "reproduced"
    assert judged(f"def test_a(): pass\n{MAIN}1 / 0").outcome.type == "ZeroDivisionError"


def test_a_test_that_passes_on_a_rerun_has_passed(judged):
    source = "tries = []\ndef test_a():\n    tries.append(1)\n    assert len(tries) == 3\n"
    source = f"import pytest\npytestmark = pytest.mark.flaky(reruns=3)\n{source}"
    pins = Pins(packages=("pytest-rerunfailures",))
    result = judged(source, {"type": "AssertionError"}, pins=pins)
    assert (result.verdict, endings(result)) == ("passed", {"test_a": "passed"})


@pytest.mark.parametrize(
    "body",
    [
        "unittest.TextTestRunner().run(unittest.FunctionTestCase(lambda: 1 / 0))",
        "open('inner.py', 'w').write('def test_b(): 1 / 0'); pytest.main(['inner.py'])",
        "subprocess.call([sys.executable, '-c', 'import os; os.abort()'])",
        "thread = threading.Thread(target=lambda: 1 / 0); thread.start(); thread.join()",
    ],
)
def test_what_fails_inside_a_test_that_passes_is_no_failure(judged, body):
    source = f"import pytest, subprocess, sys, threading, unittest\ndef test_a():\n    {body}"
    result = judged(source)
    assert (result.verdict, endings(result)) == ("passed", {"test_a": "passed"})


@pytest.mark.parametrize(
    ("test", "signature"),
    [
        ("@pytest.mark.xfail(run=False)\ndef test_b(): 1 / 0", {"test": "test_b"}),
        ("def test_b(): pytest.xfail('known')", {"test": "test_b"}),
        ("@pytest.mark.xfail\ndef test_b(): 1 / 0", {"test": "test_b", "type": "KeyError"}),
        ("", {"test": "test_b"}),
        ("def test_b(): pytest.skip()", {"output": "is wrong"}),
    ],
)
def test_a_test_that_did_not_run_is_no_evidence_that_its_bug_is_absent(judged, test, signature):
    assert judged(f"import pytest\ndef test_a(): pass\n{test}", signature).verdict == "skipped"


def test_the_reported_failure_is_kept_after_very_many_others(judged):
    source = """\
import pytest
@pytest.mark.parametrize("size", range(1100))
def test_sizes(size):
    raise ValueError("size %d is wrong" % size)
"""
    result = judged(source, {"message": "size 1099 "})
    assert (result.verdict, result.outcome.test) == ("reproduced", "test_sizes[1099]")
    assert len(result.tests) == 1100


def test_a_matrix_shows_changes_test_by_test(lab):
    source = f"""\
import pytest
{VERSION}
def test_always(): 1 / 0
def test_breaks(): assert minor < 26, "too new"
def test_mended(): assert minor >= 26
def test_hidden():
    if minor >= 26: pytest.skip()
    1 / 0
"""
    versions = ("--tvm", "0.26.0", "--tvm", "0.25.0", "--runtime", "local")
    shown = lab("matrix", lab.script(source, "test_x.py"), *versions).stdout
    changes = shown.partition("From 0.25.0 to 0.26.0:")[2]
    assert re.findall(r"(\w[\w ]*) in 0.26.0 \(1\):\n +test_x.py::(\w+)", changes) == [
        ("Newly broken", "test_breaks"),
        ("Fixed", "test_mended"),
        ("No longer run", "test_hidden"),
    ]
    assert re.search(r"test_breaks +failed +passed", shown) and "test_always" not in shown
