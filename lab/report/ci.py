"""Write results for CI, as a JUnit file and as the Markdown of a GitHub step summary."""

import datetime
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from lab import state
from lab.errors import LabError
from lab.report.markdown import table
from lab.result import Result
from lab.text import redact, strip_escapes
from lab.trial import batch
from lab.trial.batch import Item

_LOG_TAIL = 20_000
# GitHub drops a summary of over 1 MiB.
_MAX_ROWS = 1000
_NOT_RUN = "Not run: lab was stopped before it had this result."
# Each write replaces the whole file, so writes are spaced out to take at most this share of a
# batch's time.
_MAX_WRITE_TIME_SHARE = 0.02


class JunitFile:
    """A JUnit XML file with one test for each case or script in a batch.

    A test passes if its verdict is the expected one, even if that verdict is a reproduced failure.
    The file is valid at every moment, with the tests that have not run yet marked as skipped.
    """

    def __init__(self, path: Path, names: Iterable[str], allow_skips: bool) -> None:
        self._path, self._allow_skips = path, allow_skips
        self._tests = {name: _testcase(name, None, allow_skips) for name in names}
        self._started = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%S}"
        self._next_write_at = 0.0
        self.write()

    def add(self, item: Item) -> None:
        """Record a result, and rewrite the file unless it was written very recently."""
        self._tests[item.name] = _testcase(item.name, item, self._allow_skips)
        if time.monotonic() >= self._next_write_at:
            self.write()

    def write(self) -> None:
        started, tests = time.monotonic(), self._tests.values()
        counts = Counter(test.ending for test in tests)
        head = (
            '<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n'
            f'<testsuite name="lab" tests="{len(tests)}" failures="{counts["failure"]}" '
            f'errors="{counts["error"]}" skipped="{counts["skipped"]}" '
            f'time="{sum(test.seconds for test in tests):.3f}" timestamp="{self._started}">'
        )
        lines = [head, *(test.xml for test in tests), "</testsuite>\n</testsuites>\n"]
        state.write_atomic(self._path, "\n".join(lines))
        self._next_write_at = started + (time.monotonic() - started) / _MAX_WRITE_TIME_SHARE


class _Test(NamedTuple):
    xml: str
    # The tag of the test's first child element, such as "failure", "error" or "skipped".
    ending: str
    seconds: float


def _testcase(name: str, item: Item | None, allow_skips: bool) -> _Test:
    result = item.answer if item and isinstance(item.answer, Result) else None
    seconds = result.seconds.prepare + result.seconds.run if result else 0
    case = ElementTree.Element(
        "testcase", classname="lab", name=_clean_for_xml(name), time=f"{seconds:.3f}"
    )

    def add(tag: str, text: str | None, **attributes: str) -> None:
        cleaned = {name: _clean_for_xml(value) for name, value in attributes.items()}
        ElementTree.SubElement(case, tag, cleaned).text = _clean_for_xml(text or "")

    if item is None:
        add("skipped", None, message=_NOT_RUN)
    elif isinstance(answer := item.answer, LabError):
        add("error", answer.advice, type=answer.kind, message=answer.message)
    elif answer.verdict == "skipped":
        add("skipped", None, message=answer.reason or "")
    elif item.exit_code(allow_skips) == 3:
        add("error", answer.reason, type=answer.verdict, message=item.headline)
    elif item.exit_code(allow_skips):
        message = f"{answer.verdict}, but expected {answer.expected}"
        add("failure", item.headline or answer.reason, type=answer.verdict, message=message)
    if result:
        notes = [
            f"{result.verdict} on TVM {result.ref}{' with a patch' * bool(result.patch)}",
            *map(str, result.deviations),
        ]
        notes += [result.cause] if result.cause else []
        notes += [f"{result.change}: {result.change.bisect}"] if result.change else []
        add("system-out", "\n".join([*notes, "", result.output()[-_LOG_TAIL:]]))
    ElementTree.indent(case)
    return _Test(ElementTree.tostring(case, "unicode"), case[0].tag, seconds)


def _clean_for_xml(text: str) -> str:
    """Return `text` without credentials, terminal escapes or characters that XML forbids."""
    return re.sub("[\ufffe\uffff]", "", strip_escapes(redact(text)))


def step_summary(items: Sequence[Item], allow_skips: bool, not_run: int = 0) -> str:
    """Return a batch's Markdown summary for GitHub, with unexpected results listed first."""
    lines = [f"### lab: {batch.tally(items)}" + (f", {not_run} not run" if not_run else ""), ""]
    for item in items:
        if isinstance(item.answer, Result) and (change := item.answer.change):
            lines += [
                f"**{_escaped(item.name)}: {_escaped(str(change))}.** To find the commit:",
                "",
            ]
            lines += ["    " + " ".join(strip_escapes(change.bisect).splitlines()), ""]
    rows = []
    for item in sorted(items, key=lambda item: not item.exit_code(allow_skips))[:_MAX_ROWS]:
        result = item.answer if isinstance(item.answer, Result) else None
        verdict = f"**{item.state}**" if item.exit_code(allow_skips) else item.state
        ref, expected = (result.tvm_name, result.expected or "") if result else ("", "")
        rows.append(
            (
                _escaped(item.name),
                _escaped(ref),
                verdict,
                expected,
                _escaped(item.headline[:160]),
            )
        )
    lines.append(table(("Case", "TVM", "Verdict", "Expected", "What happened"), rows))
    if len(items) > _MAX_ROWS:
        lines += ["", f"And {len(items) - _MAX_ROWS} more."]
    return "\n".join(lines) + "\n\n"


def _escaped(text: str) -> str:
    """Escape text so that it renders on one line, and never as Markdown, HTML or a link."""
    line = " ".join(strip_escapes(redact(text)).split())
    return re.sub(r"[\\`*_\[\]<>|&~$#@!]|:(?=//)|(?<=www)\.", lambda c: f"&#{ord(c[0])};", line)
