"""Scripts that are tests, under the real pytest and unittest."""

import pytest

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
