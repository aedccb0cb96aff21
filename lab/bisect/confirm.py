"""A commit is named only if the last pair differs in nothing else, on builds that can tell."""

from dataclasses import replace

from lab import progress
from lab.bisect.finding import Finding, examine
from lab.bisect.runner import Conditions
from lab.bisect.search.graph import chain
from lab.report.bisect.model import abbreviate


def on_one_toolchain(finding: Finding) -> None:
    """Where each commit had its own toolchain, rule out that the toolchain made the change."""
    runner, answer = finding.prober.runner, finding.answer
    source, pair = runner.conditions.source, [answer.good, answer.bad]
    if source is None or source.toolchain or answer.status != "found":
        return
    own = [runner.runs_of(ref)[0].environment.get("Toolchain") for ref in pair]
    if own[0] == own[1]:
        return
    shared = runner.space.toolchain(pair)
    changed = " and ".join(f"{abbreviate(c)} on {t}" for c, t in zip(pair, own, strict=True))
    if shared and holds(finding, Conditions(replace(source, toolchain=shared))):
        finding.notes.append(f"The search ran {changed}, so both ran again on {shared.name}.")
        return
    again = f"On {shared.name} alone they do not differ that way" if shared else "None serves both"
    finding.reason = f"The toolchain may be the cause: the search ran {changed}. {again}."
    finding.answer = replace(answer, status="range")


def holds(finding: Finding, conditions: Conditions) -> bool:
    """Whether the last pair still differs under other conditions."""
    progress.notice(f"Checking the last pair again ({conditions.name})")
    answer, prober = finding.answer, finding.prober
    prober = replace(prober, runner=replace(prober.runner, conditions=conditions))
    again = examine(prober, chain([answer.good, answer.bad]), answer.good, answer.bad)
    finding.steps += again.steps
    if again.answer.status == "found":
        finding.answer = replace(answer, confidence=min(answer.confidence, again.answer.confidence))
    return again.answer.status == "found"
