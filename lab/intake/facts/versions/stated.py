"""Picks one version for each piece of software in a report, with the line that states it."""

from collections.abc import Iterator

from lab.intake.facts.versions.claim import Claim, Weight
from lab.intake.facts.versions.commits import commits_in
from lab.intake.facts.versions.logs import printed_versions
from lab.intake.facts.versions.mentions import mentions, versions_in
from lab.intake.facts.versions.sentences import sentences
from lab.intake.report import Found, Report

IN_PASSING = "it is only mentioned in passing"
_DOUBT_BY_WEIGHT = {
    Weight.PASSING: IN_PASSING,
    Weight.IMPLIED: "it is only implied by a name in a log",
    Weight.TITLE: "it is only in the title",
}


def stated_versions(report: Report) -> dict[str, Found[str]]:
    """Return the version that a report states for each piece of software.

    The keys are `commit`, `tvm`, `python`, `llvm`, `ubuntu`, package names and so on.
    """
    claims: dict[str, list[Claim]] = {}
    for claim in (*_in_sentences(report), *printed_versions(report)):
        claims.setdefault(claim.subject, []).append(claim)
    stated = {subject: _choose_version(each) for subject, each in claims.items()}
    if report.python:
        stated["python"] = report.python
    return stated


def _in_sentences(report: Report) -> Iterator[Claim]:
    previous_subject = ""
    for sentence in sentences(report):
        named = mentions(sentence)
        yield from versions_in(sentence, named)
        yield from commits_in(sentence, named, previous_subject)
        if named and named[0].weight >= Weight.LISTED:
            previous_subject = named[0].subject


def _rank(claim: Claim) -> tuple[bool, bool, Weight, bool]:
    """Return a sort key that is highest for the most reliable claim."""
    return claim.weight >= Weight.TITLE, not claim.reply, claim.weight, not claim.doubt


def _choose_version(claims: list[Claim]) -> Found[str]:
    """Choose one version from all the claims about one piece of software.

    The most reliable claim wins, in the most precise form that an agreeing claim gives. The result
    is marked as a guess if the claim is weak or another claim contradicts it.
    """
    first = max(claims, key=_rank)
    claims = [claim for claim in claims if claim.reply <= first.reply]
    agreeing = [claim for claim in claims if _refines(claim, first)]
    best = max(agreeing, key=lambda claim: (len(claim.value), _rank(claim)))
    # A passing mention may be about any version, so it casts doubt only on other weak claims.
    min_weight = Weight.TITLE if first.weight >= Weight.LISTED else Weight.PASSING
    conflicting = [
        x for x in claims if not _refines(best, x) and (x.weight >= min_weight or x in agreeing)
    ]
    doubt = first.doubt or _DOUBT_BY_WEIGHT.get(first.weight)
    if conflicting and best.subject != "other-os":
        doubt = f"line {conflicting[0].line.number} gives {conflicting[0].value}"
    elif first.reply:
        doubt = doubt or "it is from a later post"
    return Found(best.value, best.line, doubt)


def _refines(claim: Claim, other: Claim) -> bool:
    """Return whether `claim` gives the same version as `other` or a more precise form of it."""
    separator = "" if claim.subject == "commit" else "."
    ours = claim.value.replace("+", ".")
    return (ours + separator).startswith(other.value.replace("+", ".") + separator)
