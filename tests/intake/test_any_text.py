"""Whatever a report says of its versions, the pins that come of it make a valid case."""

import datetime
from pathlib import Path
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from lab.case.load import parse_case_file
from lab.intake.draft import Draft
from lab.intake.facts.versions.stated import stated_versions
from lab.intake.pins import add_pins
from lab.intake.remote import Sites
from lab.intake.report import Found
from lab.intake.text.parse import clean_lines, read_report
from lab.intake.tvm_pin import add_tvm
from lab.settings import Settings

NAMES = ["TVM", "python", "LLVM", "gcc", "CUDA", "ubuntu", "torch", "numpy", "macOS", "commit"]
GAPS = [": ", " ", "==", " version ", "-", "\n", " | ", " (", " v", " from "]
NUMBERS = ["0.14", "0.9.0", "3.10", "12", "20.04", "1.7.0", "2.1", "abc1234", "\u0663.\u0669"]
ENDINGS = ["", ".dev0", " dev", "git", "rc1", ".post1", "+cu118", "+g1a2b3c4", "a0", ".x", ".1.2.3"]
HEADS = ["", "### Environment\n", "# ", "```\n", "/lib/", "ann opened on Feb 30, 2023\n"]

statements = st.tuples(*map(st.sampled_from, (HEADS, NAMES, GAPS, NUMBERS, ENDINGS))).map("".join)


@settings(max_examples=500)
@given(st.lists(statements, max_size=6), st.sampled_from([", ", "\n", " "]), st.booleans())
def test_the_pins_are_valid_and_each_names_a_line(parts, between, is_dated):
    lines = clean_lines(between.join(parts))
    draft = Draft(Found("A title"))
    report = read_report(lines)
    report.date = Found(datetime.date(2024, 1, 2), lines[0]) if is_dated else None
    stated = stated_versions(report)
    with mock.patch("lab.intake.tvm_pin._look_up_commit", return_value=None):
        add_tvm(draft, report, stated, "", Settings(home=Path("none"), offline=True), Sites())
    add_pins(draft, stated)
    parse_case_file(draft.as_toml(), Path("case.toml"))
    for found in (*draft.pins.values(), *draft.packages.values(), *draft.deviations):
        assert 1 <= found.line.number <= len(lines)
