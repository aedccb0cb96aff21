import re

import pytest

from lab.bisect.probers.reword import pattern_for_rewordings
from lab.outcome.model import Frame, Outcome


def raised(message, function="convert", statement="run()"):
    frames = (Frame(function=function, file="tvm/frontend.py"),)
    return Outcome(
        kind="exception", type="ValueError", message=message, frames=frames, statement=statement
    )


BUG = raised("Cannot convert a shape of rank 3")


def test_the_pattern_covers_both_wordings_and_no_other_failure():
    earlier, other = raised("Unable to convert shape with rank 2"), raised("No such file")
    pattern = pattern_for_rewordings(BUG, [earlier, other, earlier])
    printed = [f"Traceback:\nValueError: {outcome.message}\n" for outcome in (BUG, earlier, other)]
    assert [bool(re.search(pattern, text, re.M)) for text in printed] == [True, True, False]


@pytest.mark.parametrize(
    "other",
    [
        raised("The device is out of registers"),
        raised("Unable to convert dtype with width 2", function="cast"),
        raised("Cannot convert a shape of any rank", statement="setup()"),
        Outcome(kind="signal", type="SIGSEGV"),
    ],
)
def test_another_failure_is_no_rewording(other):
    assert pattern_for_rewordings(BUG, [other]) is None
