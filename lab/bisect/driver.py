"""A whole bisect: the ends, the search, its confirmation, and the result."""

from dataclasses import replace
from pathlib import Path

from lab import progress
from lab.bisect.confirm import confirm
from lab.bisect.finding import Finding, examine
from lab.bisect.journal import Journal, open_journal
from lab.bisect.probers import Prober, open_prober
from lab.bisect.request import Request
from lab.bisect.result import report_of
from lab.bisect.runner import Runner
from lab.bisect.search.evidence import Probe
from lab.bisect.spaces import Space, between_commits, open_space
from lab.build.recipe import Profile
from lab.report.bisect.model import BisectReport, counted
from lab.report.bisect.saved import save
from lab.settings import Settings

# A flaky failure gets this many runs to show on a quick build before release builds take over.
_QUICK_TRIES = 8


def bisect(request: Request, settings: Settings) -> tuple[BisectReport, Path]:
    """The report, and where its Markdown is. The HTML page is beside it."""
    return run_bisect(request, settings)[1:]


def run_bisect(request: Request, settings: Settings) -> tuple[Finding, BisectReport, Path]:
    with open_journal(settings.home, request.key(settings), request.resume) as journal:
        if request.resume:
            progress.notice(f"Resuming with {counted(len(journal.runs), 'saved run')}.")
        space = open_space(request, settings, journal)
        finding = _search(first_prober(request, space, journal))
        if request.commits and not space.compiles:
            finding = _on_into_the_source(finding, settings, journal)
        report = report_of(finding, space)
        file = save(report, request.trial.case, journal.folder)
        journal.drop_other_attempts()
    return finding, report, file


def first_prober(request: Request, space: Space, journal: Journal) -> Prober:
    """On quick builds where they can answer, and on one spec for the whole range if one serves."""
    prober = open_prober(request, Runner(space, journal))
    if space.compiles:
        profile: Profile = "quick" if prober.allows_quick_builds() else "release"
        if request.trial.source and request.trial.source.profile != "quick":
            profile = request.trial.source.profile
        held = space.hold([space.good, space.bad]) if space.good else None
        prober.runner = Runner(space, journal, profile, held)
    return prober


def _search(prober: Prober) -> Finding:
    runner, space = prober.runner, prober.runner.space
    if runner.profile != "quick" or _answers_on_quick_builds(prober):
        finding = examine(prober, space.graph, space.good, space.bad)
        if confirm(finding):
            return finding
        what, earlier = "The last pair", finding.runs
    else:
        what, earlier = "The bad end", [(prober, run) for run in runner.saved()]
    progress.notice("Searching on release builds.")
    finding = _search(open_prober(prober.request, replace(runner, profile="release")))
    finding.runs[:0] = earlier
    if finding.prober.reproduction() and any(run.profile == "quick" for _, run in earlier):
        finding.notes.append(
            f"{what} behaved differently on quick builds, so the search used release builds."
        )
    return finding


def _answers_on_quick_builds(prober: Prober) -> bool:
    bad = prober.runner.space.bad
    states = [prober.judge(run) for run in prober.runner.runs_of(bad)]
    while set(states) <= {"passed"} and len(states) < _QUICK_TRIES:
        states += prober.run([Probe(bad)])
    outcome = prober.runner.runs_of(bad)[-1].outcome
    lacks_something = bool(outcome and (outcome.network or outcome.missing_file))
    return lacks_something or ("reproduced" in states and prober.allows_quick_builds())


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
    finding.runs[:0] = wheels.runs
    return finding
