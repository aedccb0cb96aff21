from itertools import pairwise
from xml.etree import ElementTree

import pytest
import xmlschema
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lab.errors import InputError, MachineError
from lab.report import ci
from lab.result import Change
from lab.trial import batch
from lab.trial.batch import Item
from tests.support import tools
from tests.support.results import result

CHANGE = Change(kind="fixed", since="0.26.0", bisect="lab bisect x --good 0.27.0 --bad 0.26.0")
ITEMS = {
    0: Item("fixed", result("passed", change=CHANGE)),
    1: Item("unexpected", result("failed", "a \x00 <b>", expected="reproduced")),
    2: Item("broken", InputError("no such key", "mend it")),
    3: Item("skipped", result("skipped", reason="no GPU", expected="reproduced")),
    4: Item("machine", MachineError("disk full")),
}


@pytest.mark.parametrize(
    ("codes", "expected"), [("01234", 4), ("0123", 2), ("013", 1), ("03", 3), ("0", 0), ("", 0)]
)
def test_the_gravest_exit_code_wins(codes, expected):
    assert batch.exit_code([ITEMS[int(code)] for code in codes], allow_skips=False) == expected


def test_the_junit_file_fits_the_schema_and_counts_right(settings):
    document = ci.junit(list(ITEMS.values()), allow_skips=False).decode()
    xmlschema.XMLSchema(tools.junit_schema(settings)).validate(document)
    suite = ElementTree.fromstring(document)[0]
    counts = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["5", "1", "2", "1"]
    assert CHANGE.bisect in suite[0].findtext("system-out")


def test_a_change_stands_above_the_table():
    above = ci.step_summary(list(ITEMS.values()), allow_skips=False).partition("| Case")[0]
    assert "**fixed: Fixed since TVM 0.26.0.**" in above
    assert CHANGE.bisect in above


MARKUP = st.lists(st.sampled_from([*"|`*_\\\n\x00\ufffe[]()<>!", "<img>", "&lt;", "a"])).map(
    "".join
)


@given(MARKUP)
def test_a_scripts_text_stays_text(text):
    items = [Item(f"n{text}n", result(message=text, expected="passed"))]
    assert ElementTree.fromstring(ci.junit(items, False))[0].get("failures") == "1"
    tokens = MarkdownIt().enable("table").parse(ci.step_summary(items, False))
    cells = [after for token, after in pairwise(tokens) if token.type == "td_open"]
    assert len(cells) == 5
    assert {child.type for cell in (cells[0], cells[4]) for child in cell.children} == {"text"}
