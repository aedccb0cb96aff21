"""The versions that a report states: one value for each subject, with the line that says so."""

from collections.abc import Iterator

from lab.intake.facts.versions.claim import Claim, Weight
from lab.intake.facts.versions.commits import commits_in
from lab.intake.facts.versions.logs import printed_versions
from lab.intake.facts.versions.mentions import mentions, versions_in
from lab.intake.facts.versions.sentences import sentences
from lab.intake.report import Found, Report

IN_PASSING = "it is only mentioned in passing"
_WEAK = {
    Weight.PASSING: IN_PASSING,
    Weight.HINT: "it is only implied by a name in a log",
    Weight.TITLE: "it is only in the title",
}


def stated_versions(report: Report) -> dict[str, Found[str]]:
    """By subject: `commit`, `tvm`, `python`, `llvm`, `ubuntu`, a package's name and so on."""
    claims: dict[str, list[Claim]] = {}
    for claim in (*_in_sentences(report), *printed_versions(report)):
        claims.setdefault(claim.subject, []).append(claim)
    stated = {subject: _settle(each) for subject, each in claims.items()}
    if report.python:
        stated["python"] = report.python
    return stated


def _in_sentences(report: Report) -> Iterator[Claim]:
    above = ""
    for sentence in sentences(report):
        named = mentions(sentence)
        yield from versions_in(sentence, named)
        yield from commits_in(sentence, named, above)
        if named and named[0].weight >= Weight.LISTED:
            above = named[0].subject


def _rank(claim: Claim) -> tuple[bool, bool, Weight, bool]:
    return claim.weight >= Weight.TITLE, not claim.reply, claim.weight, not claim.doubt


def _settle(claims: list[Claim]) -> Found[str]:
    """The firmest claim, as exactly as any gives it. It is a guess if another contradicts it."""
    first = max(claims, key=_rank)
    claims = [claim for claim in claims if claim.reply <= first.reply]
    agreeing = [claim for claim in claims if _refines(claim, first)]
    best = max(agreeing, key=lambda claim: (len(claim.value), _rank(claim)))
    # A remark may be about any version, but it still casts doubt on another remark.
    floor = Weight.TITLE if first.weight >= Weight.LISTED else Weight.PASSING
    rivals = [x for x in claims if not _refines(best, x) and (x.weight >= floor or x in agreeing)]
    doubt = first.doubt or _WEAK.get(first.weight)
    if rivals and best.subject != "other-os":
        doubt = f"line {rivals[0].line.number} gives {rivals[0].value}"
    elif first.reply:
        doubt = doubt or "it is from a later post"
    return Found(best.value, best.line, doubt)


def _refines(claim: Claim, other: Claim) -> bool:
    separator = "" if claim.subject == "commit" else "."
    ours = claim.value.replace("+", ".")
    return (ours + separator).startswith(other.value.replace("+", ".") + separator)
