"""A whole bisect: the ends, the search, its proof, and the report."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from lab import progress
from lab.bisect.confirm import confirm, rests_on_shortcuts, without_shortcuts
from lab.bisect.finding import Finding, examine
from lab.bisect.journal import Journal, open_journal
from lab.bisect.probers import Prober, open_prober
from lab.bisect.request import Request
from lab.bisect.result import likely_report_of, report_of
from lab.bisect.runner import Runner
from lab.bisect.search.evidence import Probe
from lab.bisect.spaces import Space, between_commits, open_space
from lab.report.bisect import saved
from lab.report.bisect.model import BisectReport
from lab.settings import Settings, load_settings
from lab.text import counted

# A flaky failure gets this many runs to show on a quick build before release builds take over.
_QUICK_TRIES = 8
OnLikely = Callable[[Finding], None]


def bisect(request: Request, settings: Settings | None = None) -> tuple[BisectReport, Path]:
    """Run a bisect. Gives its report, and the path of the Markdown. The HTML page is beside it."""
    return run_bisect(request, settings or load_settings())[1:]


def run_bisect(request: Request, settings: Settings) -> tuple[Finding, BisectReport, Path]:
    with open_journal(settings.home, request.key(settings), request.resume) as journal:
        if request.resume:
            progress.notice(f"Resuming with {counted(len(journal.runs), 'saved run')}.")
        space = open_space(request, settings, journal)

        def show_likely(finding: Finding) -> None:
            likely = likely_report_of(finding, space)
            file = saved.save(likely, request.trial, journal.attempt)
            subject = likely.suspects[0].point.subject
            progress.notice(f"{likely.headline}: {subject}\n{likely.reason}\nIt is saved in {file}")

        finding = _search(first_prober(request, space, journal), show_likely)
        if request.commits and not space.compiles:
            finding = _continue_with_commits(finding, settings, journal, show_likely)
        report = report_of(finding, space)
        saved.remove(journal.attempt)
        file = saved.save(report, request.trial, journal.folder)
        journal.drop_other_attempts()
    return finding, report, file


def first_prober(
    request: Request, space: Space, journal: Journal, runner: type[Runner] = Runner
) -> Prober:
    """On quick builds where they can answer, and in one environment if one serves the range."""
    prober = open_prober(request, runner(space, journal))
    if not space.compiles:
        return prober
    is_free = request.trial.source is None and prober.allows_quick_builds()
    shared = space.shared_environment([space.good, space.bad]) if space.good else None
    profile = "quick" if is_free else space.final_profile
    return open_prober(request, runner(space, journal, profile, shared))


def _search(prober: Prober, on_likely: OnLikely) -> Finding:
    """Search with shortcuts and prove the answer. If that fails, search again without them."""
    runner, space = prober.runner, prober.runner.space
    if runner.profile in (None, space.final_profile) or _answers_on_quick_builds(prober):
        finding = examine(prober, space.graph, space.good, space.bad)
        is_quick = any(run.profile == "quick" for _, run in finding.runs)
        if finding.answer.status == "found" and is_quick and rests_on_shortcuts(finding):
            on_likely(finding)
            finding = replace(finding, likely=finding.answer.candidates[0])
        if proved := confirm(finding):
            return proved
        what = "The good end" if finding.answer.status == "no-change" else "The last pair"
        earlier = finding.runs
    else:
        what, earlier = "The bad end", tuple((prober, run) for run in runner.saved())
    saved.remove(runner.journal.attempt)
    progress.notice(f"{what} is not confirmed. Searching on {space.final_profile} builds.")
    finding = _search(open_prober(prober.request, without_shortcuts(runner)), on_likely)
    was_quick = runner.profile != space.final_profile and any(
        x.profile == "quick" for _, x in earlier
    )
    note = f"{what} behaved differently on quick builds, so the search used release builds."
    differs = was_quick and finding.answer.status != "no-change"
    return replace(finding, runs=(*earlier, *finding.runs), notes=finding.notes + (note,) * differs)


def _answers_on_quick_builds(prober: Prober) -> bool:
    """Whether the bad end shows the failure there, or fails for a reason that no build changes."""
    bad = prober.runner.space.bad
    states = [prober.judge(run) for run in prober.runner.runs_of(bad)]
    while set(states) <= {"passed"} and len(states) < _QUICK_TRIES:
        states += prober.run([Probe(bad)])
    return prober.lacks_an_input() or ("reproduced" in states and prober.allows_quick_builds())


def _continue_with_commits(
    wheels: Finding, settings: Settings, journal: Journal, on_likely: OnLikely
) -> Finding:
    """Bisect between the tags of the two releases, or back from the oldest if none passed."""
    answer, request = wheels.answer, wheels.prober.request
    if answer.status != "no-change":
        request = replace(request, good=answer.good, bad=answer.bad)
    elif request.good is None and wheels.evidence.state(answer.good) == "reproduced":
        request = replace(request, bad=answer.good)
    else:
        return wheels
    space = between_commits(request, settings, journal)
    finding = _search(first_prober(request, space, journal), on_likely)
    return replace(finding, runs=(*wheels.runs, *finding.runs))
