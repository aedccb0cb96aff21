"""Gather hints that guide a bisect and need no build: stack frames, coverage and release wheels."""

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
    """Cheap clues to where the culprit is, which guide the choice of probes but prove nothing."""

    script_files: ScriptFiles = field(default_factory=ScriptFiles)
    # The verdict of each release's wheel, keyed by the commit at which the release branched off.
    wheels: dict[str, State] = field(default_factory=dict)
    runs: list[SavedRun] = field(default_factory=list)


def gather_hints(
    runner: Runner, bug: Outcome, signature: Signature | None, judge: Callable[[SavedRun], State]
) -> Hints:
    """Run the bad end with coverage, and each release wheel in the range, to guide the search.

    `bug` is the outcome of the failure at the bad end. Saved runs are reused.
    """

    def run_once(ref: str, other: Runner) -> SavedRun:
        return (other.runs_of(ref) or other.run([Probe(ref)], signature))[0]

    # Coverage slows a script and may change its behaviour, so this run never counts as evidence.
    covered = run_once(runner.space.bad, replace(runner, coverage=True))
    frames = frozenset(short(frame.file) for frame in bug.frames if frame.file)
    hints = Hints(ScriptFiles(frames, frozenset(map(short, covered.called))), runs=[covered])
    for version, fork in runner.space.wheels():
        try:
            hints.runs.append(run_once(version, Runner(runner.space, runner.journal)))
        except NetworkError as error:
            progress.notice(f"Going on without the wheels as hints. {error}")
            break
        hints.wheels[fork] = judge(hints.runs[-1])
    return hints
