import pytest

from lab.verify.own_tests import changed_tests

BEFORE = """
size = parameter(1)
def helper(): return 1
def test_plain(): assert True
def test_helped(): assert helper()
class TestGroup:
    def test_sized(self, size): pass
"""


@pytest.mark.parametrize(
    ("old", "new", "tests"),
    [
        ("assert True", "assert  True  # still", []),
        ("assert True", "assert 1", ["test_plain"]),
        ("def test_plain", "@mark.slow\ndef test_plain", ["test_plain"]),
        ("return 1", "return 2", ["test_helped"]),
        ("parameter(1)", "parameter(1, 2)", ["TestGroup::test_sized"]),
        ("return 1", "return 2\ndef test_new(): helper()", ["test_new"]),
        ("return 1", "return (", [None]),
    ],
)
def test_a_test_counts_if_its_code_or_only_what_it_uses_changes(old, new, tests):
    assert changed_tests(BEFORE.encode(), BEFORE.replace(old, new).encode()) == tests
