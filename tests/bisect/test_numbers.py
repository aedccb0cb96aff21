import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.bisect.journal import SavedRun
from lab.bisect.probers.metric import Metric
from lab.bisect.probers.numbers import Reading
from lab.errors import InputError
from lab.outcome.model import Outcome

PASSED = SavedRun(ref="a", outcome=Outcome(kind="ok"))


def read(output, name="latency"):
    return Metric(name).reading(PASSED, output)


@pytest.mark.parametrize(
    ("output", "value", "unit"),
    [
        ("latency: 1,800.0 us", 1800, "us"),
        ("latency=12_345_678", 12345678, ""),
        ("latency 1.5e-03s", 0.0015, "s"),
        ("latency: 3.", 3, ""),
        ("The latency 7, at worst.", 7, ""),
        ("latency: 1\nlatency: .25 ms per call", 0.25, "ms"),
        ('{"latency": 2.5, "runs": 100}', 2.5, ""),
        ("latency (ms): np.float64(2.5)", 2.5, ""),
        ("latency: tensor([2.5000])", 2.5, ""),
        ("latency: 0:01:02.500000", 62.5, "s"),
        ("latency 1m2.5s", 62.5, "s"),
        ("latency: 4 samples", 4, ""),
    ],
)
def test_a_number_is_read_as_programs_print_it(output, value, unit):
    assert read(output) == (value, unit)


@given(st.floats(0, 1e15), st.sampled_from(["", ",.3f", "_.3f", ".6e", ".3f", "15,.3f"]))
def test_what_python_formats_reads_back(value, form):
    assert read(f"latency: {value:{form}}").value == pytest.approx(value, rel=1e-6, abs=1e-3)


def test_a_patterns_group_is_read_the_same_way():
    assert read("took 1,800.5 ms in all", r"took (\S+)") == (1800.5, "ms")


@pytest.mark.parametrize("number", ["1,5", "0,900", "1.800,5", "1 800", "1.2.3", "12,34,567"])
def test_a_number_that_can_be_read_two_ways_is_refused(number):
    with pytest.raises(InputError, match="more than one number"):
        read(f"latency: {number}")


@pytest.mark.parametrize("output", ["latency: nan", "latency: unknown", "1.5"])
def test_no_number_is_no_reading(output):
    assert read(output) is None


def test_units_of_one_kind_are_converted_and_others_are_refused():
    assert Reading(1.8, "ms").value_in("us") == pytest.approx(1800)
    assert Reading(2, "GiB").value_in("MiB") == 2048
    with pytest.raises(InputError, match="no unit"):
        Reading(1.8, "ms").value_in("")
