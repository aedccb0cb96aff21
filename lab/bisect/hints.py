"""Hints that cost a run and no build: the failure's frames, the script's coverage, and wheels."""

from collections.abc import Iterator

from lab import progress
from lab.bisect.clues import Clues, short
from lab.bisect.commits import Commits
from lab.bisect.exam import VerdictExam
from lab.bisect.journal import Run
from lab.bisect.runner import Way
from lab.bisect.search.evidence import Probe
from lab.bisect.search.graph import first_parents, path
from lab.errors import NetworkError
from lab.project.refs import Release
from lab.project.releases import known_wheels
from lab.report.bisect.model import Step


def gather_hints(exam: VerdictExam, commits: Commits) -> list[Step]:
    """Tell the search what they show. Returns the runs that it took."""
    shown = exam.reproduction()
    frames = shown.outcome.frames if shown and shown.outcome else ()
    # Coverage slows a script and may change what it does, so this run is never evidence.
    covered = _once(exam, commits.bad, Way(exam.way.source, coverage=True))
    exam.clues = Clues(
        frames=frozenset(short(frame.file) for frame in frames if frame.file),
        called=frozenset(map(short, covered.called)),
    )
    runs = [covered]
    for version, fork in _wheels_on_the_line(exam, commits):
        try:
            runs.append(_once(exam, version, Way()))
        except NetworkError as error:
            progress.notice(f"Going on without the wheels as hints. {error}")
            break
        exam.search.evidence.wheels[fork] = exam.judge(runs[-1])
    return [_step(exam, run) for run in runs]


def _wheels_on_the_line(exam: VerdictExam, commits: Commits) -> Iterator[tuple[str, str]]:
    """Each final release whose branch leaves the line between the ends, and where it does."""
    repository, good, bad = commits.repository, commits.good, commits.bad
    line = path(commits.graph, good, bad) if good else first_parents(commits.graph, bad)
    for wheel in known_wheels(exam.runner.settings):
        tags = (f"refs/tags/{tag}" for tag in Release(wheel.version).tags if wheel.is_final)
        if tagged := next(filter(None, map(repository.mirror.git.commit_named, tags)), None):
            forks = {repository.merge_base(tagged, end) for end in (line[0], line[-1])}
            yield from ((str(wheel.version), ref) for ref in line[1:-1] if ref in forks)


def _once(exam: VerdictExam, ref: str, way: Way) -> Run:
    saved = [run for run in exam.runner.saved(way) if run.ref == ref]
    return (saved or exam.runner.run([Probe(ref)], way))[0]


def _step(exam: VerdictExam, run: Run) -> Step:
    state = exam.judge(run)
    seconds = run.prepare_seconds + run.run_seconds
    return Step(run.ref, state, run.build, seconds, 1, int(state == "reproduced"), run.way)
