"""A whole bisect: the ends, the search, its confirmation, and the result."""

from dataclasses import replace
from pathlib import Path

from lab import progress, state
from lab.bisect.confirm import holds, on_one_toolchain
from lab.bisect.finding import Finding, examine, steps_of
from lab.bisect.journal import Journal, open_journal
from lab.bisect.probers import Prober, open_prober
from lab.bisect.request import Request
from lab.bisect.result import report_of
from lab.bisect.runner import Conditions, Runner
from lab.bisect.search.evidence import Probe
from lab.bisect.spaces import Space, between_commits, open_space
from lab.environment.source.options import SourceOptions
from lab.report.bisect.markdown import markdown
from lab.report.bisect.model import BisectReport, counted
from lab.report.bisect.page import page
from lab.settings import Settings

# A flaky failure gets this many runs to show on a quick build before release builds take over.
_QUICK_TRIES = 8


def bisect(request: Request, settings: Settings) -> tuple[BisectReport, Path]:
    """The report, and where its Markdown is. The HTML page is beside it."""
    with open_journal(settings.home, request.key(settings), request.resume) as journal:
        if request.resume:
            progress.notice(f"Resuming with {counted(len(journal.runs), 'saved run')}.")
        space = open_space(request, settings, journal)
        finding = _search(first_prober(request, space, journal))
        if request.commits and not space.compiles:
            finding = _on_into_the_source(finding, settings, journal)
        report = report_of(finding, space)
        file = journal.folder / "report.md"
        state.write_atomic(file, markdown(report))
        state.write_atomic(file.with_suffix(".html"), page(report))
    return report, file


def first_prober(request: Request, space: Space, journal: Journal) -> Prober:
    """On quick builds where they can answer, and on one toolchain if one serves."""
    prober = open_prober(request, Runner(space, journal))
    if space.compiles:
        toolchain = space.toolchain([space.good, space.bad]) if space.good else None
        profile = "quick" if prober.allows_quick_builds() else "release"
        conditions = Conditions(SourceOptions(profile, toolchain=toolchain))  # type: ignore[arg-type]
        prober.runner = replace(prober.runner, conditions=conditions)
    return prober


def _search(prober: Prober) -> Finding:
    runner, source = prober.runner, prober.runner.conditions.source
    if not source or source.profile == "release":
        return _examine(prober)
    release = Conditions(replace(source, profile="release"))
    if _shows_on_quick_builds(prober):
        finding = _examine(prober)
        if finding.answer.status != "found" or not prober.optimiser_may_matter():
            return finding
        if holds(finding, release):
            return finding
        why = "The last pair"
    else:
        why = "The bad end"
    note = f"{why} behaved differently on quick builds, so the search used release builds."
    progress.notice(note)
    finding = _examine(open_prober(prober.request, replace(runner, conditions=release)))
    finding.steps[:0] = steps_of(prober, (run for run in runner.saved() if not run.library))
    finding.notes.append(note)
    return finding


def _examine(prober: Prober) -> Finding:
    space = prober.runner.space
    finding = examine(prober, space.graph, space.good, space.bad)
    on_one_toolchain(finding)
    return finding


def _shows_on_quick_builds(prober: Prober) -> bool:
    bad = prober.runner.space.bad
    states = [prober.judge(run) for run in prober.runner.runs_of(bad)]
    while set(states) <= {"passed"} and len(states) < _QUICK_TRIES:
        states += prober.run([Probe(bad)])
    return "reproduced" in states and prober.allows_quick_builds()


def _on_into_the_source(wheels: Finding, settings: Settings, journal: Journal) -> Finding:
    """Bisect between the tags of the two releases, or back from the oldest if none passed."""
    answer, request = wheels.answer, wheels.prober.request
    if answer.status != "no-change":
        request = replace(request, good=answer.good, bad=answer.bad)
    elif request.good is None and wheels.evidence.state(answer.good) == "reproduced":
        request = replace(request, bad=answer.good)
    else:
        return wheels
    finding = _search(first_prober(request, between_commits(request, settings, journal), journal))
    finding.steps[:0] = wheels.steps
    return finding
