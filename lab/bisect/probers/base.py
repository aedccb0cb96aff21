"""Define the base class that turns real runs into the verdicts that the bisect's search reads."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from lab import progress
from lab.bisect.hints import Hints
from lab.bisect.journal import SavedRun
from lab.bisect.request import Request
from lab.bisect.runner import Runner
from lab.bisect.search.answer import Answer
from lab.bisect.search.evidence import Evidence, Probe, State
from lab.bisect.search.graph import Graph
from lab.case.model import Signature
from lab.case.private import Secrets, secrets_of
from lab.report.bisect.model import Growth, abbreviate


@dataclass
class Prober(ABC):
    """Tests versions for one kind of change, such as a failure or a slowdown, using one runner.

    A prober runs and judges probes. It plays no part in choosing which version is tested next.
    """

    request: Request
    runner: Runner
    # The description of the failure to look for, or None until it is known.
    signature: Signature | None = None

    # Whether a ref with the bug can pass by chance. Only then are runs repeated and hints gathered.
    may_be_flaky: ClassVar[bool] = False
    runs_per_probe: ClassVar[int] = 1
    # The phrase that the report uses for a ref whose state is `failed`.
    failed_description: ClassVar[str] = "fails another way"

    @staticmethod
    @abstractmethod
    def applies(request: Request) -> bool:
        """Return whether this kind of prober handles the request."""

    @abstractmethod
    def judge(self, run: SavedRun) -> State:
        """Return whether a run passed, reproduced, failed another way or was unbuildable."""

    def run(self, probes: Sequence[Probe]) -> list[State]:
        """Run each probe once, print its verdict, and return the verdicts in the same order."""
        states = []
        for run in self.runner.run(probes, self.signature):
            states.append(self.judge(run))
            count = sum(other.number <= run.number for other in self.runner.runs_of(run.ref))
            again = f" (run {count})" if count > 1 else ""
            hint = run.library and f" on the library of {abbreviate(run.library)} (a hint)"
            progress.notice(f"  {abbreviate(run.ref)}: {states[-1]}{hint or again}")
        return states

    def evidence(self) -> Evidence:
        """Judge all the saved runs again, and return their verdicts as evidence for the search."""
        evidence = Evidence()
        # The bad end goes first, since the signature may be learnt from it.
        for run in sorted(self.runner.saved(), key=lambda run: run.ref != self.runner.space.bad):
            evidence.add(Probe(run.ref, run.library), self.judge(run))
        evidence.required_reproductions = self.required_reproductions()
        return evidence

    def required_reproductions(self) -> int:
        """Return how many reproductions are needed to prove that a ref has the bug."""
        return 1

    def reproduction(self, ref: str | None = None) -> SavedRun | None:
        """Return the first run of `ref` (by default the bad end) that reproduced, or None."""
        runs = self.runner.runs_of(ref or self.runner.space.bad)
        return next((run for run in runs if self.judge(run) == "reproduced"), None)

    @property
    def secrets(self) -> Secrets:
        return secrets_of(self.request.trial.case)

    def learns_signature(self) -> bool:
        """Return whether the signature is taken from the bad end because none was given."""
        return False

    def bad_end_lacks_input(self) -> bool:
        """Return whether the bad end lacked a file or the network, which no build can fix."""
        outcomes = (run.outcome for run in self.runner.runs_of(self.runner.space.bad)[-1:])
        return any(outcome and (outcome.network or outcome.missing_file) for outcome in outcomes)

    def allows_quick_builds(self) -> bool:
        """Return whether unoptimised builds can show the change, as far as is known yet."""
        return False

    def hints(self) -> Hints:
        return Hints()

    def check_ends(self, graph: Graph, good: str | None, bad: str) -> Answer | None:
        """Return the answer if testing the ends settles the bisect, or None to go on searching."""
        return None

    def check_answer(self, graph: Graph, answer: Answer) -> Answer:
        """Return the search's answer, revised by any final check that this prober needs."""
        return answer

    def detail(self, runs: Sequence[SavedRun]) -> str:
        """Describe briefly what went wrong in the runs of one probe, or return ''."""
        return self.secrets.hide(next((run.problem for run in runs if run.problem), ""))[:300]

    def reason(self, answer: Answer) -> str | None:
        """Explain why no single change was found, or return None if the verdicts explain it."""
        return None

    def notes(self, answer: Answer, evidence: Evidence) -> Iterable[str]:
        return ()

    def growth(self, is_fix: bool) -> Growth | None:
        """Return the metric before and after the change, or None if nothing was measured."""
        return None
