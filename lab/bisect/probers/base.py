"""From real runs to the states that the pure search reads."""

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
    """One question, under the conditions of one runner. It knows nothing of the search."""

    request: Request
    runner: Runner
    # What counts as the failure, once that is known.
    signature: Signature | None = None

    # Whether a pass may be luck. Only then are runs repeated, and hints worth a run.
    may_be_flaky: ClassVar[bool] = False
    runs_per_probe: ClassVar[int] = 1
    # What is said of a ref whose state is `failed`.
    untestable: ClassVar[str] = "fails another way"

    @staticmethod
    @abstractmethod
    def applies(request: Request) -> bool: ...

    @abstractmethod
    def judge(self, run: SavedRun) -> State: ...

    def run(self, probes: Sequence[Probe]) -> list[State]:
        states = []
        for run in self.runner.run(probes, self.signature):
            states.append(self.judge(run))
            count = sum(other.number <= run.number for other in self.runner.runs_of(run.ref))
            again = f" (run {count})" if count > 1 else ""
            hint = run.library and f" on the library of {abbreviate(run.library)} (a hint)"
            progress.notice(f"  {abbreviate(run.ref)}: {states[-1]}{hint or again}")
        return states

    def evidence(self) -> Evidence:
        """What the saved runs show, judged afresh."""
        evidence = Evidence()
        for run in self.runner.saved():
            evidence.add(Probe(run.ref, run.library), self.judge(run))
        evidence.proof = self.proof()
        return evidence

    def proof(self) -> int:
        """How many reproductions show that a ref has the bug."""
        return 1

    def reproduction(self, ref: str | None = None) -> SavedRun | None:
        """The first run of `ref`, or else of the bad end, that showed the failure."""
        runs = self.runner.runs_of(ref or self.runner.space.bad)
        return next((run for run in runs if self.judge(run) == "reproduced"), None)

    @property
    def secrets(self) -> Secrets:
        return secrets_of(self.request.trial.case)

    def learns_signature(self) -> bool:
        """Whether what counts as the failure is taken from a run of the bad end."""
        return False

    def lacks_an_input(self) -> bool:
        """Whether the bad end fails for want of a file or a network, as every build would."""
        outcomes = (run.outcome for run in self.runner.runs_of(self.runner.space.bad)[-1:])
        return any(outcome and (outcome.network or outcome.missing_file) for outcome in outcomes)

    def allows_quick_builds(self) -> bool:
        """Whether the question can be asked of unoptimised code, as far as is known so far."""
        return False

    def hints(self) -> Hints:
        return Hints()

    def check_ends(self, graph: Graph, good: str | None, bad: str) -> Answer | None:
        """The answer, if the ends leave nothing to search."""
        return None

    def check_answer(self, graph: Graph, answer: Answer) -> Answer:
        return answer

    def detail(self, runs: Sequence[SavedRun]) -> str:
        """Why these runs of one probe told nothing."""
        return self.secrets.hide(next((run.problem for run in runs if run.problem), ""))[:300]

    def reason(self, answer: Answer) -> str | None:
        """Why nothing is named, where the states of the refs do not show it."""
        return None

    def notes(self, answer: Answer, evidence: Evidence) -> Iterable[str]:
        return ()

    def growth(self, is_fix: bool) -> Growth | None:
        return None
