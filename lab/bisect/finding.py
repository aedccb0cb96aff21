"""One search: a space and a prober, handed to the pure search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from lab.bisect.costs import costs_of, includes_of
from lab.bisect.hints import Hints
from lab.bisect.journal import Run
from lab.bisect.probers import Prober
from lab.bisect.runner import Runner
from lab.bisect.search.answer import Answer
from lab.bisect.search.evidence import Evidence
from lab.bisect.search.find import bad_end_reproduces, find
from lab.bisect.search.graph import Graph
from lab.bisect.search.line import Diff
from lab.bisect.search.narrow import Search
from lab.bisect.spaces.diffs import Suspects


@dataclass
class Finding:
    prober: Prober
    answer: Answer
    evidence: Evidence
    # Every run, with what judges it: of earlier searches, of this one, and of its checks.
    runs: list[tuple[Prober, Run]]
    # That of the last runs of the pair.
    last: Runner
    notes: list[str] = field(default_factory=list)
    # Set where the evidence alone does not show why there is only a range.
    reason: str | None = None


def search_with(prober: Prober) -> Search:
    request, space = prober.request, prober.runner.space
    return Search(
        prober.run,
        partial(_diffs, prober.runner, Suspects()),
        partial(costs_of, prober.runner),
        prober.evidence(),
        confidence=request.confidence if prober.may_be_flaky else None,
        repeat=request.repeat,
        jobs=space.settings.jobs if prober.runs_per_probe == 1 else 1,
        hints=prober.may_be_flaky and space.compiles,
    )


def _diffs(runner: Runner, suspects: Suspects, refs: Sequence[str]) -> Sequence[Diff]:
    return runner.space.diffs(refs, suspects, includes_of(runner))


def examine(prober: Prober, graph: Graph, good: str | None, bad: str) -> Finding:
    answer, hints = prober.check_ends(graph, good, bad), Hints()
    search = search_with(prober)
    if answer is None:
        shown = bad_end_reproduces(good, bad, search)
        search.evidence.proof = prober.proof()
        if shown and search.hints and len(graph) > 2:
            hints = prober.hints()
            search.diffs = partial(_diffs, prober.runner, hints.suspects)
            search.evidence.wheels = hints.wheels
        answer = prober.check_answer(graph, find(graph, good, bad, search))
    runs = sorted([*prober.runner.saved(), *hints.runs], key=lambda run: run.number)
    return Finding(prober, answer, search.evidence, [(prober, run) for run in runs], prober.runner)
