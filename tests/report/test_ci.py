from itertools import pairwise
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import xmlschema
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lab.errors import InputError, MachineError
from lab.report import ci
from lab.result import VerdictChange
from lab.trial import batch
from lab.trial.batch import Item
from tests.support import tools
from tests.support.results import result

CHANGE = VerdictChange(
    kind="fixed", since="0.26.0", bisect="lab bisect x --good 0.27.0 --bad 0.26.0"
)
ITEMS = {
    0: Item("fixed", result("passed", change=CHANGE)),
    1: Item("unexpected", result("failed", "a \x00 <b>", expected="reproduced")),
    2: Item("broken", InputError("no such key", "mend it")),
    3: Item("skipped", result("skipped", reason="no GPU", expected="reproduced")),
    4: Item("machine", MachineError("disk full")),
}


def junit(path, items, unfinished=()):
    report = ci.JunitFile(path, [*(item.name for item in items), *unfinished], allow_skips=False)
    for item in items:
        report.add(item)
    report.write()
    return path.read_text()


@pytest.mark.parametrize(
    ("codes", "expected"), [("01234", 4), ("0123", 2), ("013", 1), ("03", 3), ("0", 0), ("", 0)]
)
def test_the_gravest_exit_code_wins(codes, expected):
    assert batch.exit_code([ITEMS[int(code)] for code in codes], allow_skips=False) == expected


def test_the_junit_file_fits_the_schema_and_counts_right(settings, tmp_path):
    document = junit(tmp_path / "junit.xml", ITEMS.values(), unfinished=["later"])
    xmlschema.XMLSchema(tools.junit_schema(settings)).validate(document)
    suite = ElementTree.fromstring(document)[0]
    counts = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["6", "1", "2", "2"]
    assert suite[5].find("skipped").get("message").startswith("Not run")
    assert CHANGE.bisect in suite[0].findtext("system-out")


def test_a_long_batch_does_not_write_its_junit_file_for_each_result(tmp_path, monkeypatch):
    clock, written = [0.0], []

    def write(path, text):
        written.append(len(text))
        clock[0] += len(text) / 1e8

    monkeypatch.setattr(ci.state, "write_atomic", write)
    monkeypatch.setattr(ci, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    report = ci.JunitFile(tmp_path / "junit.xml", map(str, range(3000)), allow_skips=False)
    for number in range(3000):
        clock[0] += 0.01
        report.add(Item(str(number), ITEMS[1].answer))
    assert len(written) > 10
    assert sum(written) / 1e8 < 0.03 * clock[0]


def test_a_summary_of_thousands_fits_github_and_leads_with_what_is_wrong():
    items = [Item(f"{n:0100}", result(message="x" * 200)) for n in range(5000)] + [ITEMS[1]]
    summary = ci.step_summary(items, allow_skips=False, not_run=2)
    assert len(summary.encode()) < 1 << 20
    assert summary.startswith("### lab: 5001 failed, 2 not run")
    assert summary.splitlines()[4].startswith("| unexpected |")


def test_a_change_stands_above_the_table():
    above = ci.step_summary(list(ITEMS.values()), allow_skips=False).partition("| Case")[0]
    assert "**fixed: Fixed since TVM 0.26.0.**" in above
    assert CHANGE.bisect in above


MARKUP = st.lists(st.sampled_from([*"|`*_\\\n\x00\ufffe[]()<>!", "<img>", "&lt;", "a"])).map(
    "".join
)


@given(text=MARKUP)
def test_a_scripts_text_stays_text(tmp_path_factory, text):
    items = [Item(f"n{text}n", result(message=text, expected="passed"))]
    document = junit(tmp_path_factory.getbasetemp() / "junit.xml", items)
    assert ElementTree.fromstring(document)[0].get("failures") == "1"
    tokens = MarkdownIt().enable("table").parse(ci.step_summary(items, False))
    cells = [after for token, after in pairwise(tokens) if token.type == "td_open"]
    assert len(cells) == 5
    assert {child.type for cell in (cells[0], cells[4]) for child in cell.children} == {"text"}
