"""One search: a space and a prober, handed to the pure search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from lab.bisect.costs import costs_of, includes_of
from lab.bisect.hints import Hints
from lab.bisect.journal import SavedRun
from lab.bisect.probers import Prober
from lab.bisect.runner import Runner
from lab.bisect.search.answer import Answer
from lab.bisect.search.evidence import Evidence
from lab.bisect.search.find import bad_end_reproduces, find
from lab.bisect.search.graph import Graph
from lab.bisect.search.line import Diff
from lab.bisect.search.narrow import Search
from lab.bisect.spaces.diffs import ScriptFiles


@dataclass(frozen=True)
class Finding:
    """The answer of a search, with all that the report needs to explain it."""

    prober: Prober
    answer: Answer
    evidence: Evidence
    # Every run, with the prober that judges it: of earlier searches, of this one, and of its proof.
    runs: tuple[tuple[Prober, SavedRun], ...]
    # The prober that made the last runs of the answer's bounds.
    proved_by: Prober
    notes: tuple[str, ...] = ()
    # Set where the evidence alone does not show why there is only a range.
    reason: str | None = None
    # The commit that quick builds agreed on, before it was proved.
    likely: str | None = None


def search_with(prober: Prober) -> Search:
    request, space = prober.request, prober.runner.space
    return Search(
        prober.run,
        partial(_diffs, prober.runner, ScriptFiles()),
        partial(costs_of, prober.runner),
        prober.evidence(),
        confidence=request.confidence if prober.may_be_flaky else None,
        repeat=request.repeat,
        jobs=space.settings.jobs if prober.runs_per_probe == 1 else 1,
        hints=prober.may_be_flaky and space.compiles,
    )


def _diffs(runner: Runner, suspects: ScriptFiles, refs: Sequence[str]) -> Sequence[Diff]:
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
    return Finding(prober, answer, search.evidence, tuple((prober, run) for run in runs), prober)
