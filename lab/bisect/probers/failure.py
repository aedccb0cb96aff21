"""Test whether the script fails in the way that the bug report describes."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lab import progress
from lab.bisect.hints import Hints, gather_hints
from lab.bisect.journal import SavedRun
from lab.bisect.probers.base import Prober
from lab.bisect.probers.reword import pattern_for_rewordings
from lab.bisect.request import Request
from lab.bisect.search.answer import Answer
from lab.bisect.search.evidence import Evidence, Probe, State
from lab.case.model import Signature
from lab.case.variants import variant_of
from lab.outcome.compare import compare_with_report
from lab.outcome.describe import describe
from lab.outcome.model import Outcome
from lab.outcome.verdict import Judgement, judge, reproducing_tests
from lab.report.bisect.model import abbreviate
from lab.trial.publish import hide_in_outcome, hide_in_signature, public_signature

_RESOURCE_FAILURES = ("timeout", "oom")


@dataclass
class FailureProber(Prober):
    """A prober that looks for the given signature, or else for the bad end's first failure."""

    # The tests that show the failure at the bad end. A ref can only pass if these tests ran on it.
    failing_tests: set[str] | None = None

    may_be_flaky = True

    @staticmethod
    def applies(request: Request) -> bool:
        return True

    def judge(self, run: SavedRun) -> State:
        verdict = self._judgement(run).verdict
        return "failed" if verdict == "skipped" else verdict

    def _judgement(self, run: SavedRun) -> Judgement:
        if run.outcome is None:
            return Judgement("unbuildable")
        output = self.runner.journal.output(run)
        signature = self.signature = (
            self.signature or self.given_signature() or self._learn_signature(run, run.outcome)
        )
        is_bad_end = (run.ref, run.library) == (self.runner.space.bad, None)
        # At the bad end, a pass only means that the run has to be repeated.
        tests = () if is_bad_end and not (signature and signature.test) else run.tests
        showing = () if is_bad_end else self.failing_tests or ()
        judgement = judge(run.outcome, output, signature, tests, showing)
        if (
            signature
            and is_bad_end
            and judgement.verdict == "reproduced"
            and self.failing_tests is None
        ):
            self.failing_tests = reproducing_tests(run.outcome, output, signature, run.tests)
        return judgement

    def learns_signature(self) -> bool:
        return self.given_signature() is None

    def detail(self, runs: Sequence[SavedRun]) -> str:
        skips = (x.reason for x in map(self._judgement, runs) if x.verdict == "skipped")
        return super().detail(runs) or self.secrets.hide(next(skips, None) or "")

    def given_signature(self) -> Signature | None:
        """Return the signature that the user or the case specifies, or None if there is none."""
        trial = self.runner.space.trial(self.runner.space.bad)
        return trial.signature or variant_of(trial.case, trial.variant).signature

    def _learn_signature(self, run: SavedRun, outcome: Outcome) -> Signature | None:
        """Derive a signature from a failed run of the bad end. Return None for any other run."""
        # When TVM is kept fixed, a failure to import TVM is caused by the pin being bisected.
        is_usable = run.ran or self.request.axis != "tvm"
        if (
            not is_usable
            or outcome.network
            or (run.ref, run.library) != (self.runner.space.bad, None)
        ):
            return None
        output = self.runner.journal.output(run)
        match = compare_with_report(self.request.trial.case, outcome, output)
        reported = match and match.signature and hide_in_signature(match.signature, self.secrets)
        if signature := reported or public_signature(outcome, self.secrets):
            progress.notice(f"The failure, taken from the bad end: {describe(signature)}")
        return signature

    def run(self, probes: Sequence[Probe]) -> list[State]:
        """Run the probes, and retry a ref whose only run timed out or ran out of memory.

        One such run is not enough to call a ref untestable, because the machine may have been busy.
        """
        states = super().run(probes)
        for index, probe in enumerate(probes):
            runs = [] if probe.library else self.runner.runs_of(probe.ref)
            kinds = [run.outcome and run.outcome.kind for run in runs]
            if states[index] == "failed" and len(kinds) == 1 and kinds[0] in _RESOURCE_FAILURES:
                states[index] = super().run([probe])[0]
        return states

    def required_reproductions(self) -> int:
        """Return 2 for a timeout or out-of-memory bug, which a busy machine can mimic, else 1."""
        return 1 if self.allows_quick_builds() else 2

    def allows_quick_builds(self) -> bool:
        """Return False if the failure is a timeout or running out of memory.

        Unoptimised code is slower and larger, so a quick build could hit those limits without the
        bug.
        """
        signature = self.signature or self.given_signature()
        return not (signature and signature.kind in _RESOURCE_FAILURES)

    def hints(self) -> Hints:
        bug = self._bad_end_outcome()
        return gather_hints(self.runner, bug, self.signature, self.judge) if bug else Hints()

    def notes(self, answer: Answer, evidence: Evidence) -> Iterator[str]:
        hits, misses = evidence.hits_and_misses()
        if misses:
            yield f"The failure is flaky: it showed in {hits} of {hits + misses} runs with the bug."
        if answer.relapse:
            yield (
                f"The failure comes and goes: {abbreviate(answer.relapse)} has it, on the far side "
                f"of {abbreviate(answer.good)}, which passes. This answer is the change nearest to "
                "the bad end; there are others."
            )
        others = [run for run in self.runner.saved() if evidence.state(run.ref) == "failed"]
        outcomes = [
            hide_in_outcome(run.outcome, self.secrets)
            for run in others
            if run.outcome and not run.library
        ]
        bug = self._bad_end_outcome()
        if answer.status != "found" and bug and (pattern := pattern_for_rewordings(bug, outcomes)):
            yield (
                "The message seems to have been reworded in this range. If it is the same bug, add "
                f"--resume --match {shlex.quote(pattern)}"
            )

    def _bad_end_outcome(self) -> Outcome | None:
        """Return the bad end's failure with private values hidden, or None if it has not failed."""
        shown = self.reproduction()
        return hide_in_outcome(shown.outcome, self.secrets) if shown and shown.outcome else None
