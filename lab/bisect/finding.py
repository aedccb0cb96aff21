"""One search: a space and a prober, handed to the pure search."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from lab.bisect.costs import costs_of
from lab.bisect.hints import Hints
from lab.bisect.journal import Run
from lab.bisect.probers import Prober
from lab.bisect.search.answer import Answer
from lab.bisect.search.evidence import Evidence, Probe
from lab.bisect.search.find import bad_end_reproduces, find
from lab.bisect.search.graph import Graph
from lab.bisect.search.narrow import Search
from lab.bisect.spaces.diffs import Suspects
from lab.report.bisect.model import Step


@dataclass
class Finding:
    prober: Prober
    answer: Answer
    evidence: Evidence
    # Its own, after those of earlier searches and before those that checked it.
    steps: list[Step]
    hints: list[Step]
    notes: list[str] = field(default_factory=list)
    # Set where the evidence alone does not show why there is only a range.
    reason: str | None = None


def search_with(prober: Prober) -> Search:
    request, space = prober.request, prober.runner.space
    return Search(
        prober.run,
        partial(space.diffs, suspects=Suspects()),
        partial(costs_of, prober.runner),
        prober.evidence(),
        confidence=request.confidence if prober.may_be_flaky else None,
        repeat=request.repeat,
        jobs=space.settings.jobs if prober.runs_per_probe == 1 else 1,
        hints=prober.may_be_flaky and space.compiles,
    )


def examine(prober: Prober, graph: Graph, good: str | None, bad: str) -> Finding:
    answer, hints = prober.check_ends(graph, good, bad), Hints()
    search = search_with(prober)
    if answer is None:
        if search.hints and len(graph) > 2 and bad_end_reproduces(good, bad, search):
            hints = prober.hints()
            search.diffs = partial(prober.runner.space.diffs, suspects=hints.suspects)
            search.evidence.wheels = hints.wheels
        answer = prober.check_answer(graph, find(graph, good, bad, search))
    steps = steps_of(prober, prober.runner.saved())
    own = [step for step in steps if not step.library]
    hinted = [*steps_of(prober, hints.runs), *(step for step in steps if step.library)]
    return Finding(prober, answer, search.evidence, own, hinted)


def steps_of(prober: Prober, runs: Iterable[Run]) -> list[Step]:
    by_probe: dict[Probe, list[Run]] = {}
    for run in runs:
        by_probe.setdefault(Probe(run.ref, run.library), []).append(run)
    return [_step(prober, same) for same in by_probe.values()]


def _step(prober: Prober, runs: list[Run]) -> Step:
    first, evidence = runs[0], Evidence()
    for run in runs:
        evidence.add(Probe(first.ref), prober.judge(run))
    state = evidence.state(first.ref) or "failed"
    return Step(
        ref=first.ref,
        verdict=state,
        build=next((run.build for run in runs if run.build != "reused"), "reused"),
        seconds=sum(run.prepare_seconds + run.run_seconds for run in runs),
        runs=len(runs),
        reproductions=evidence.count(first.ref, "reproduced"),
        way=first.way,
        library=first.library,
        detail="" if state == "reproduced" and not first.group else prober.detail(runs),
    )
