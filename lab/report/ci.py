"""Results for CI: a JUnit file, and the Markdown of a GitHub step summary."""

import datetime
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

from lab import state
from lab.errors import LabError
from lab.result import Result
from lab.text import plain, redact
from lab.trial import batch
from lab.trial.batch import Item

_LOG_TAIL = 20_000
# GitHub drops a summary of over 1 MiB.
_MOST_ROWS = 1000
_NOT_RUN = "Not run: lab was stopped before it had this result."
# Each write is of the whole file, so a long batch of quick runs writes only every so often.
_SHARE_OF_TIME = 0.02


class JunitFile:
    """A test for each target. It passes if the verdict is the expected one, whichever that is.

    The file is whole at every moment, with the targets that are still to run marked as such.
    """

    def __init__(self, path: Path, names: Iterable[str], allow_skips: bool) -> None:
        self._path, self._allow_skips = path, allow_skips
        self._tests = {name: _Test.of(_not_run(name)) for name in names}
        self._started = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%S}"
        self._due = 0.0
        self.write()

    def add(self, item: Item) -> None:
        self._tests[item.name] = _Test.of(_testcase(item, self._allow_skips))
        if time.monotonic() >= self._due:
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
        self._due = started + (time.monotonic() - started) / _SHARE_OF_TIME


@dataclass(frozen=True)
class _Test:
    xml: str
    ending: str  # the tag of its first child
    seconds: float

    @classmethod
    def of(cls, case: ElementTree.Element) -> Self:
        ElementTree.indent(case)
        return cls(ElementTree.tostring(case, "unicode"), case[0].tag, float(case.attrib["time"]))


def _not_run(name: str) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname="lab", name=_xml(name), time="0")
    ElementTree.SubElement(case, "skipped", message=_NOT_RUN)
    return case


def _testcase(item: Item, allow_skips: bool) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname="lab", name=_xml(item.name), time="0")
    answer = item.answer

    def add(tag: str, text: str | None, **attributes: str) -> None:
        cleaned = {name: _xml(value) for name, value in attributes.items()}
        ElementTree.SubElement(case, tag, cleaned).text = _xml(text or "")

    if isinstance(answer, LabError):
        add("error", answer.advice, type=answer.kind, message=answer.message)
        return case
    case.set("time", f"{answer.seconds.prepare + answer.seconds.run:.3f}")
    if answer.verdict == "skipped":
        add("skipped", None, message=answer.reason or "")
    elif item.exit_code(allow_skips) == 3:
        add("error", answer.reason, type=answer.verdict, message=item.headline)
    elif item.exit_code(allow_skips):
        message = f"{answer.verdict}, but expected {answer.expected}"
        add("failure", item.headline or answer.reason, type=answer.verdict, message=message)
    notes = [f"{answer.verdict} on TVM {answer.ref}", *map(str, answer.deviations)]
    notes += [answer.cause] if answer.cause else []
    notes += [f"{answer.change}: {answer.change.bisect}"] if answer.change else []
    add("system-out", "\n".join([*notes, "", answer.output()[-_LOG_TAIL:]]))
    return case


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "", plain(redact(text)))


def step_summary(items: Sequence[Item], allow_skips: bool, not_run: int = 0) -> str:
    lines = [f"### lab: {batch.tally(items)}" + (f", {not_run} not run" if not_run else ""), ""]
    for item in items:
        if isinstance(item.answer, Result) and (change := item.answer.change):
            lines += [f"**{_text(item.name)}: {_text(str(change))}.** To find the commit:", ""]
            lines += ["    " + " ".join(plain(change.bisect).splitlines()), ""]
    lines += ["| Case | TVM | Verdict | Expected | What happened |", "|---|---|---|---|---|"]
    for item in sorted(items, key=lambda item: not item.exit_code(allow_skips))[:_MOST_ROWS]:
        result = item.answer if isinstance(item.answer, Result) else None
        verdict = f"**{item.state}**" if item.exit_code(allow_skips) else item.state
        ref, expected = (result.ref[:12], result.expected or "") if result else ("", "")
        cells = (_text(item.name), _text(ref), verdict, expected, _text(item.headline[:160]))
        lines.append(f"| {' | '.join(cells)} |")
    if len(items) > _MOST_ROWS:
        lines += ["", f"And {len(items) - _MOST_ROWS} more."]
    return "\n".join(lines) + "\n\n"


def _text(text: str) -> str:
    """Text from a script, which must not become Markdown, HTML or a link."""
    line = " ".join(plain(redact(text)).split())
    return re.sub(r"[\\`*_\[\]<>|&~$#@!]|:(?=//)|(?<=www)\.", lambda c: f"&#{ord(c[0])};", line)
