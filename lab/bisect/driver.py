"""Run a whole bisect: resolve the ends, search, confirm the answer, and save the report."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from lab import progress
from lab.bisect.confirm import confirm, relies_on_shortcuts, without_shortcuts
from lab.bisect.finding import Finding, run_search, unfinished
from lab.bisect.journal import Journal, open_journal
from lab.bisect.leads import LeadFollower
from lab.bisect.probers import Prober, open_prober
from lab.bisect.request import Request
from lab.bisect.result import make_provisional_report, make_report
from lab.bisect.runner import BuildNeeded, Runner
from lab.bisect.search.evidence import Probe
from lab.bisect.spaces import Space, between_commits, open_space
from lab.bisect.suspects.model import Leads
from lab.report.bisect import saved
from lab.report.bisect.model import BisectReport
from lab.settings import Settings, load_settings
from lab.text import counted
from lab.trial import Trial

# A flaky failure gets this many runs to appear on a quick build before the search falls back to
# release builds.
_QUICK_TRIES = 8
OnLikely = Callable[[Finding], None]


def bisect(request: Request, settings: Settings | None = None) -> tuple[BisectReport, Path]:
    """Run a bisect, and return its report and the path of the report's Markdown file.

    An HTML version of the report is saved in the same folder.
    """
    return run_bisect(request, settings or load_settings())[1:]


def run_bisect(request: Request, settings: Settings) -> tuple[Finding, BisectReport, Path]:
    """Run a bisect, and return its finding, its report, and the path of the Markdown report."""
    with open_journal(settings.home, request.key(settings), request.resume) as journal:
        if request.resume:
            progress.notice(f"Resuming with {counted(len(journal.runs), 'saved run')}.")
        space = open_space(request, settings, journal)

        def show_likely(finding: Finding) -> None:
            likely = (make_report if finding.is_unfinished else make_provisional_report)(
                finding, space
            )
            file = saved.save(likely, request.trial, journal.generation)
            subject = likely.suspects[0].point.subject
            progress.notice(f"{likely.headline}: {subject}\n{likely.reason}\nIt is saved in {file}")

        finding = _bisect_space(first_prober(request, space, journal), show_likely)
        if request.commits and not space.compiles and not finding.is_unfinished:
            finding = _continue_with_commits(finding, settings, journal, show_likely)
        report = make_report(finding, space)
        saved.remove(journal.generation)
        file = saved.save(report, request.trial, journal.folder)
        journal.drop_other_generations()
    return finding, report, file


def first_prober(
    request: Request, space: Space, journal: Journal, runner: type[Runner] = Runner
) -> Prober:
    """Return the prober that a search starts with.

    When TVM has to be compiled, the prober uses quick builds if they can show the failure and the
    user chose no build options. It also uses one environment for the whole range if there is one
    that suits every commit.
    """
    prober = open_prober(request, runner(space, journal))
    if not space.compiles:
        return prober
    may_use_quick = request.trial.source is None and prober.allows_quick_builds()
    shared = space.shared_environment([space.good, space.bad]) if space.good else None
    profile = "quick" if may_use_quick else space.final_profile
    return open_prober(request, runner(space, journal, profile, shared))


def _bisect_space(prober: Prober, on_likely: OnLikely, wheels: Prober | None = None) -> Finding:
    """Try the likeliest suspect first, and search the whole space unless that settles it.

    `wheels` is the prober that has narrowed the range to two releases, if one has.
    """

    def wheel_trial(version: str) -> Trial:
        if wheels:
            return wheels.runner.space.trial(version)
        variant = prober.runner.space.trial(prober.runner.space.bad).variant
        return replace(prober.request.trial, tvm=version, variant=variant)

    def on_tested(leads: Leads) -> None:
        reason = f"{leads.suspects[0].detail} That is not yet proved on builds."
        on_likely(replace(unfinished(prober, reason), leads=leads))

    follower = LeadFollower(prober, wheel_trial, on_tested, wheels.signature if wheels else None)
    try:
        finding = follower.follow() or _search(
            prober, lambda likely: on_likely(replace(likely, leads=follower.leads))
        )
    except BuildNeeded:
        finding = unfinished(prober, _why_stopped(follower.leads))
    return replace(finding, leads=follower.leads)


def _why_stopped(leads: Leads) -> str:
    if leads.tested:
        found = f"{leads.tested.detail} "
    elif leads.suspects:
        found = "No suspect's Python makes the change alone, so the cause may be in C++. "
    elif leads.hosts:
        found = "No commit changes Python that the script runs, so the cause may be in C++. "
    else:
        found = "There are no suspects, since no wheel or build near this range shows the failure. "
    return f"{found}Lab stopped before the first compile. To go on, leave out --no-build."


def _search(prober: Prober, on_likely: OnLikely) -> Finding:
    """Search with shortcuts such as quick builds, and confirm the answer.

    If the answer cannot be confirmed, search again without shortcuts. `on_likely` is called with a
    commit found on quick builds, before the slower confirmation starts.
    """
    runner, space = prober.runner, prober.runner.space
    if runner.profile in (None, space.final_profile) or _can_use_quick_builds(prober):
        finding = run_search(prober, space.graph, space.good, space.bad)
        is_quick = any(run.profile == "quick" for _, run in finding.runs)
        if finding.answer.status == "found" and is_quick and relies_on_shortcuts(finding):
            on_likely(finding)
            finding = replace(finding, likely=finding.answer.candidates[0])
        if confirmed := confirm(finding):
            return confirmed
        unconfirmed = "The good end" if finding.answer.status == "no-change" else "The last pair"
        earlier = finding.runs
    else:
        unconfirmed, earlier = "The bad end", tuple((prober, run) for run in runner.saved())
    saved.remove(runner.journal.generation)
    progress.notice(f"{unconfirmed} is not confirmed. Searching on {space.final_profile} builds.")
    finding = _search(open_prober(prober.request, without_shortcuts(runner)), on_likely)
    was_quick = runner.profile != space.final_profile and any(
        x.profile == "quick" for _, x in earlier
    )
    note = f"{unconfirmed} behaved differently on quick builds, so the search used release builds."
    differs = was_quick and finding.answer.status != "no-change"
    return replace(finding, runs=(*earlier, *finding.runs), notes=finding.notes + (note,) * differs)


def _can_use_quick_builds(prober: Prober) -> bool:
    """Run the bad end on a quick build, and return whether the search can use quick builds.

    It can if the failure reproduces, or if the script lacks a file or the network and would
    therefore fail on any build.
    """
    bad = prober.runner.space.bad
    states = [prober.judge(run) for run in prober.runner.runs_of(bad)]
    while set(states) <= {"passed"} and len(states) < _QUICK_TRIES:
        states += prober.run([Probe(bad)])
    return prober.bad_end_lacks_input() or ("reproduced" in states and prober.allows_quick_builds())


def _continue_with_commits(
    wheels: Finding, settings: Settings, journal: Journal, on_likely: OnLikely
) -> Finding:
    """Continue a finished bisect of release wheels by bisecting the commits between two releases.

    If no good end was given and even the oldest release has the failure, search back from that
    release. If the wheels showed no change for another reason, return their finding unchanged.
    """
    answer, request = wheels.answer, wheels.prober.request
    if answer.status != "no-change":
        request = replace(request, good=answer.good, bad=answer.bad)
    elif request.good is None and wheels.evidence.state(answer.good) == "reproduced":
        request = replace(request, bad=answer.good)
    else:
        return wheels
    space = between_commits(request, settings, journal)
    finding = _bisect_space(first_prober(request, space, journal), on_likely, wheels.prober)
    return replace(finding, runs=(*wheels.runs, *finding.runs))
