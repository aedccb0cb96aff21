"""A bisect over commits: cheap builds and hints first, then a check of the last pair."""

from dataclasses import replace

from lab import progress
from lab.bisect.commits import Commits
from lab.bisect.exam import Exam, VerdictExam
from lab.bisect.failure import ScriptFailure
from lab.bisect.finding import Finding, examine, failure_of
from lab.bisect.hints import gather_hints
from lab.bisect.measure import Metric, MetricExam
from lab.bisect.request import Request
from lab.bisect.runner import Runner, Way
from lab.bisect.search.find import bad_end_reproduces, find
from lab.bisect.search.graph import chain
from lab.environment.source.options import Profile, SourceOptions
from lab.project.toolchains import Toolchain, toolchain_for, toolchain_serving
from lab.report.bisect.model import abbreviate

# A flaky failure gets this many runs to show on a quick build before release builds take over.
_QUICK_TRIES = 8


def first_way(commits: Commits, request: Request, runner: Runner) -> Way:
    """Quick builds unless speed or memory is the point, on one toolchain if one serves."""
    failure = failure_of(request, runner)
    signature = failure.signature if isinstance(failure, ScriptFailure) else None
    by_limit = signature is not None and signature.kind in ("timeout", "oom")
    profile: Profile = "release" if request.metric or request.build_failure or by_limit else "quick"
    ends = [commits.good, commits.bad] if commits.good else []
    toolchain = toolchain_serving(commits.repository, ends) if ends else None
    return Way(SourceOptions(profile, toolchain=toolchain))


def search_commits(commits: Commits, request: Request, runner: Runner) -> Finding:
    way = first_way(commits, request, runner)
    if request.metric:
        return _on_one_toolchain(examine(runner, way, request), commits, request)
    exam = VerdictExam(runner, way, request, failure_of(request, runner))
    if not way.source or way.source.profile == "release":
        return _search(exam, commits, request)

    if _shows_on_quick(exam, commits.bad):
        finding = _search(exam, commits, request)
        if finding.answer.status != "found" or not _optimiser_may_matter(exam):
            return finding
        if _holds(finding, _way(finding, profile="release"), request):
            return finding
        steps, why = [*exam.steps(), *finding.checks], "The last pair"
    else:
        steps, why = exam.steps(), "The bad end"

    note = f"{why} behaved differently on quick builds, so the search used release builds."
    progress.notice(note)
    release = Way(replace(way.source, profile="release"))
    finding = _search(
        VerdictExam(runner, release, request, failure_of(request, runner)), commits, request
    )
    finding.earlier += [step for step in steps if step.way != release.name]
    finding.notes.append(note)
    return finding


def _shows_on_quick(exam: VerdictExam, bad: str) -> bool:
    search = exam.search
    while search.look(bad) == "passed" and search.evidence.count(bad, "passed") < _QUICK_TRIES:
        search.again(bad)
    shown = exam.reproduction()
    # Unoptimised code is slower and larger, so a limit that it meets may be its own doing.
    return bool(shown and shown.outcome and shown.outcome.kind not in ("timeout", "oom"))


def _search(exam: VerdictExam, commits: Commits, request: Request) -> Finding:
    useful = exam.search.hints and bad_end_reproduces(commits.good, commits.bad, exam.search)
    hints = gather_hints(exam, commits) if useful else []
    finding = Finding(
        exam, find(commits.graph, commits.good, commits.bad, exam.search), hints=hints
    )
    return _on_one_toolchain(finding, commits, request)


def _optimiser_may_matter(exam: VerdictExam) -> bool:
    """True for a crash or a wrong result: anything but an error that TVM raises itself."""
    shown = exam.reproduction()
    outcome = shown.outcome if shown else None
    return not (outcome and outcome.kind == "exception" and any(f.in_tvm for f in outcome.frames))


def _on_one_toolchain(finding: Finding, commits: Commits, request: Request) -> Finding:
    """Where each commit had its own toolchain, rule out that the toolchain made the change."""
    source, answer = finding.exam.way.source, finding.answer
    if source is None or source.toolchain or answer.status != "found":
        return finding
    pair = [answer.good, answer.bad]
    own = [toolchain_for(commits.repository, commit) for commit in pair]
    if own[0] == own[1]:
        return finding
    shared = toolchain_serving(commits.repository, pair)
    changed = " and ".join(f"{abbreviate(c)} on {t.name}" for c, t in zip(pair, own, strict=True))
    if shared and _holds(finding, _way(finding, toolchain=shared), request):
        finding.notes.append(f"The search ran {changed}, so both ran again on {shared.name}.")
        return finding
    again = f"On {shared.name} alone they do not differ that way" if shared else "None serves both"
    finding.reason = f"The toolchain may be the cause: the search ran {changed}. {again}."
    finding.answer = replace(answer, status="range")
    return finding


def _way(
    finding: Finding, profile: Profile | None = None, toolchain: Toolchain | None = None
) -> Way:
    """The way of the search, with one thing changed."""
    source = finding.exam.way.source or SourceOptions()
    return Way(SourceOptions(profile or source.profile, toolchain=toolchain or source.toolchain))


def _holds(finding: Finding, way: Way, request: Request) -> bool:
    """Whether the last pair still differs when it is built another way."""
    progress.notice(f"Checking the last pair again ({way.name})")
    answer, first = finding.answer, finding.exam
    check: Exam
    if isinstance(first, VerdictExam):
        check = VerdictExam(first.runner, way, request, first.failure)
        pair = chain([answer.good, answer.bad])
        again = find(pair, answer.good, answer.bad, check.search)
        holds, confidence = again.status == "found", again.confidence
    else:
        check = MetricExam(first.runner, way, request, Metric(request.metric or ""))
        growth = check.compare(answer.good, answer.bad)
        holds, confidence = (growth.grew, 1 - growth.p_value) if growth else (False, 0.0)
    finding.checks += check.steps()
    if holds:
        finding.answer = replace(answer, confidence=min(answer.confidence, confidence))
    return holds
