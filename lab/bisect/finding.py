"""An answer together with the searches that led to it."""

from dataclasses import dataclass, field

from lab.bisect.exam import Exam, VerdictExam
from lab.bisect.failure import BuildFailure, Failure, ScriptFailure
from lab.bisect.measure import Metric, MetricExam
from lab.bisect.request import Request
from lab.bisect.runner import Runner, Way
from lab.bisect.search.answer import Answer
from lab.bisect.search.find import find
from lab.case.variants import variant_of
from lab.report.bisect.model import Step


@dataclass
class Finding:
    # The search that gave the answer.
    exam: Exam
    answer: Answer
    # The steps of the searches that came before it, and of those that checked it.
    earlier: list[Step] = field(default_factory=list)
    checks: list[Step] = field(default_factory=list)
    hints: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Set where the evidence alone does not show why there is only a range.
    reason: str | None = None


def examine(runner: Runner, way: Way, request: Request) -> Finding:
    """The plain search, with every ref built one way."""
    space = runner.space
    if request.metric and space.good:
        measuring = MetricExam(runner, way, request, Metric(request.metric))
        return Finding(measuring, measuring.answer(space.good, space.bad))
    exam = VerdictExam(runner, way, request, failure_of(request, runner))
    return Finding(exam, find(space.graph, space.good, space.bad, exam.search))


def failure_of(request: Request, runner: Runner) -> Failure:
    trial = runner.space.trial(runner.space.bad)
    if request.build_failure:
        return BuildFailure(trial.signature.output if trial.signature else None)
    signature = trial.signature or variant_of(trial.case, trial.variant).signature
    return ScriptFailure(signature, may_be_import=request.axis != "tvm")
