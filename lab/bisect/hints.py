"""Hints that cost a run and no build: the failure's frames, the script's coverage, and wheels."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from lab import progress
from lab.bisect.journal import SavedRun
from lab.bisect.runner import Runner
from lab.bisect.search.evidence import Probe, State
from lab.bisect.spaces.diffs import ScriptFiles, short
from lab.case.model import Signature
from lab.errors import NetworkError
from lab.outcome.model import Outcome


@dataclass(frozen=True)
class Hints:
    suspects: ScriptFiles = field(default_factory=ScriptFiles)
    # What each wheel did, under the commit that it stands in for.
    wheels: dict[str, State] = field(default_factory=dict)
    runs: list[SavedRun] = field(default_factory=list)


def gather_hints(
    runner: Runner, bug: Outcome, signature: Signature | None, judge: Callable[[SavedRun], State]
) -> Hints:
    def once(ref: str, other: Runner) -> SavedRun:
        return (other.runs_of(ref) or other.run([Probe(ref)], signature))[0]

    # Coverage slows a script and may change what it does, so this run is never evidence.
    covered = once(runner.space.bad, replace(runner, coverage=True))
    frames = frozenset(short(frame.file) for frame in bug.frames if frame.file)
    hints = Hints(ScriptFiles(frames, frozenset(map(short, covered.called))), runs=[covered])
    for version, fork in runner.space.wheels():
        try:
            hints.runs.append(once(version, Runner(runner.space, runner.journal)))
        except NetworkError as error:
            progress.notice(f"Going on without the wheels as hints. {error}")
            break
        hints.wheels[fork] = judge(hints.runs[-1])
    return hints
