"""The answer that follows from what each version shows, and the reply and page that give it."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab.outcome.compare import Comparison, LinePair
from lab.report.bisect.model import Point
from lab.report.html import render
from lab.report.triage.model import Triage, Version
from lab.report.triage.page import page
from lab.report.triage.reply import reply
from lab.result import Result

RELEASES = ("0.25.0", "0.26.0", "0.27.0")
STATES = ("reproduced", "partly", "absent", "unclear", "fails", "not run")


def triage_of(*states):
    result = Result(case="c", variant="default", ref="", verdict="passed", build="wheel")
    versions = [Version(ref, x, result=result) for ref, x in zip(RELEASES, states, strict=True)]
    return Triage("case", versions=versions, latest=RELEASES[-1])


@pytest.mark.parametrize(
    ("states", "status", "answer"),
    [
        ("reproduced reproduced reproduced", "present", "Present in the latest release, 0.27.0"),
        ("absent fails reproduced", "present", "Present .* It came after 0.25.0"),
        ("reproduced reproduced partly", "present", "Partly present .* 0.27.0"),
        ("reproduced absent absent", "fixed", "Fixed in 0.26.0"),
        ("reproduced fails absent", "fixed", "Fixed by 0.27.0"),
        ("reproduced absent fails", "fixed", "Fixed in 0.26.0, but 0.27.0 gives no answer"),
        ("reproduced reproduced fails", "needs-information", "Reproduced on 0.26.0, but .*"),
        ("reproduced reproduced unclear", "needs-information", "Reproduced on 0.26.0, but .*"),
        ("absent absent fails", "not-reproduced", "Not reproduced on 0.25.0, 0.26.0"),
        ("unclear unclear unclear", "needs-information", "More information is needed"),
    ],
)
def test_the_answer_leads_the_reply(states, status, answer):
    triage = triage_of(*states.split())
    assert triage.status == status
    assert re.match(rf"\*\*{answer}\.\*\*\n", reply(triage))


@given(st.tuples(*[st.sampled_from(STATES)] * 3))
@settings(derandomize=True, max_examples=300)
def test_an_answer_claims_only_what_ran(states):
    triage = triage_of(*states)
    assert (triage.status == "present") == (states[-1] in STATES[:2])
    order = "".join({"reproduced": "b", "partly": "b", "absent": "p"}.get(x, "") for x in states)
    assert (triage.status == "fixed") == bool(re.search("bp+$", order))
    if triage.change:
        good, bad = triage.change
        assert (good.state in ("absent", "partly"), bad.state) == (True, "reproduced")


@pytest.mark.parametrize(
    "text", ["@ann see #1", "<img src=x onerror=y>", "` [a](http://b.invalid) `", "a | b\n```\n# c"]
)
def test_other_peoples_text_stays_text(text):
    pairs = Comparison(found="none", lines=[LinePair(reported=text, seen=text)])
    versions = [Version(text, "not run", text), Version("0.25.0", "fails", text)]
    versions.append(Version("0.27.0", "absent", comparison=pairs))
    named = [Point(commit="a" * 40, subject=text)]
    triage = Triage(text, text, command=text, versions=versions, named_by=named, duplicates=[text])
    outside_code = re.sub(r"(?s)<code.*?</code>", "", render(reply(triage)))
    assert not re.search("@|#1|img|<a |<h1", outside_code)
    assert "<img" not in page([triage])
