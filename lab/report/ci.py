"""Results for CI: a JUnit file, and the Markdown of a GitHub step summary."""

import datetime
import re
from collections.abc import Sequence
from xml.etree import ElementTree

from lab.errors import LabError
from lab.result import Result
from lab.text import plain, redact
from lab.trial import batch
from lab.trial.batch import Item

_LOG_TAIL = 20_000


def junit(items: Sequence[Item], allow_skips: bool) -> bytes:
    """A test for each target. It passes if the verdict is the expected one, whichever that is."""
    suite = ElementTree.Element("testsuite", name="lab")
    for item in items:
        suite.append(_testcase(item, allow_skips))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("tests", str(len(items)))
    suite.set("time", f"{sum(float(case.get('time', 0)) for case in suite):.3f}")
    suite.set("timestamp", f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%S}")
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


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
    notes += [f"{answer.change}: {answer.change.bisect}"] if answer.change else []
    add("system-out", "\n".join([*notes, "", answer.output()[-_LOG_TAIL:]]))
    return case


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "", plain(redact(text)))


def step_summary(items: Sequence[Item], allow_skips: bool) -> str:
    lines = [f"### lab: {batch.tally(items)}", ""]
    for item in items:
        if isinstance(item.answer, Result) and (change := item.answer.change):
            lines += [f"**{_text(item.name)}: {_text(str(change))}.** To find the commit:", ""]
            lines += ["    " + " ".join(plain(change.bisect).splitlines()), ""]
    lines += ["| Case | TVM | Verdict | Expected | What happened |", "|---|---|---|---|---|"]
    for item in items:
        result = item.answer if isinstance(item.answer, Result) else None
        verdict = f"**{item.state}**" if item.exit_code(allow_skips) else item.state
        ref, expected = (result.ref[:12], result.expected or "") if result else ("", "")
        cells = (_text(item.name), _text(ref), verdict, expected, _text(item.headline[:160]))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n\n"


def _text(text: str) -> str:
    """Text from a script, which must not become Markdown, HTML or a link."""
    line = " ".join(plain(redact(text)).split())
    return re.sub(r"[\\`*_\[\]<>|&~$#@!]|:(?=//)|(?<=www)\.", lambda c: f"&#{ord(c[0])};", line)
