"""Connect a prober and its versions to the I/O-free search, and collect what the search finds."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from lab.bisect.costs import estimate_costs, include_graph
from lab.bisect.hints import Hints
from lab.bisect.journal import SavedRun
from lab.bisect.probers import Prober
from lab.bisect.runner import Runner
from lab.bisect.search.answer import Answer
from lab.bisect.search.evidence import Evidence
from lab.bisect.search.find import bad_end_reproduces, find
from lab.bisect.search.graph import Graph, brought_in, in_order
from lab.bisect.search.line import Diff
from lab.bisect.search.narrow import Search
from lab.bisect.spaces.diffs import ScriptFiles
from lab.bisect.suspects.model import Leads


@dataclass(frozen=True)
class Finding:
    """The answer of a bisect's search, with the evidence and runs needed to explain it."""

    prober: Prober
    answer: Answer
    evidence: Evidence
    # Every run, paired with the prober that judges it. This includes the runs of earlier searches
    # and the runs that confirmed the answer.
    runs: tuple[tuple[Prober, SavedRun], ...]
    # The prober that most recently ran the answer's good and bad bounds.
    confirmed_by: Prober
    notes: tuple[str, ...] = ()
    # Why the answer is only a range. It is set only if the evidence alone does not explain that.
    reason: str | None = None
    # The commit that the search found on quick builds, before the answer was confirmed.
    likely: str | None = None
    leads: Leads = field(default_factory=Leads)  # the suspects that were found with no build
    is_unfinished: bool = False  # whether the search has stopped or paused short of its end


def unfinished(prober: Prober, reason: str) -> Finding:
    """Return the range that the saved runs have narrowed the search to so far."""
    space, evidence = prober.runner.space, prober.evidence()
    line = space.line()
    states = list(map(evidence.state, line))
    high = states.index("reproduced", 1) if "reproduced" in states[1:] else len(line) - 1
    low = max((at for at in range(high) if states[at] == "passed"), default=0)
    edges = (in_order(space.graph, *pair) for pair in pairwise(line[low : high + 1]))
    candidates = [x for edge in edges for x in _made_by(space.graph, *edge)]
    answer = Answer(
        "range", line[low], line[high], list(dict.fromkeys(candidates)), confidence=0, lines=[line]
    )
    runs = tuple((prober, run) for run in prober.runner.saved())
    return Finding(prober, answer, evidence, runs, prober, reason=reason, is_unfinished=True)


def _made_by(graph: Graph, parent: str, child: str) -> Sequence[str]:
    return brought_in(graph, parent, child) if len(graph[child]) > 1 else [child]


def make_search(prober: Prober) -> Search:
    """Return a `Search` that runs its probes through `prober`, starting from the saved runs."""
    request, space = prober.request, prober.runner.space
    return Search(
        prober.run,
        partial(_diffs, prober.runner, ScriptFiles()),
        partial(estimate_costs, prober.runner),
        prober.evidence(),
        confidence=request.confidence if prober.may_be_flaky else None,
        repeat=request.repeat,
        jobs=space.settings.jobs if prober.runs_per_probe == 1 else 1,
        hints=prober.may_be_flaky and space.compiles,
    )


def _diffs(runner: Runner, script_files: ScriptFiles, refs: Sequence[str]) -> Sequence[Diff]:
    return runner.space.diffs(refs, script_files, include_graph(runner))


def run_search(prober: Prober, graph: Graph, good: str | None, bad: str) -> Finding:
    """Search `graph` for the change between the good and bad ends, using `prober` to test refs.

    Hints are gathered first where they can save builds. The answer is not yet confirmed.
    """
    answer, hints = prober.check_ends(graph, good, bad), Hints()
    search = make_search(prober)
    if answer is None:
        # A measurement gets a new container each time, so that all are taken alike.
        with prober.runner.repeats.sharing_containers() if prober.may_be_flaky else nullcontext():
            reproduces = bad_end_reproduces(good, bad, search)
            search.evidence.required_reproductions = prober.required_reproductions()
            if reproduces and search.hints and len(graph) > 2:
                hints = prober.hints()
                search.diffs = partial(_diffs, prober.runner, hints.script_files)
                search.evidence.wheels = hints.wheels
            answer = prober.check_answer(graph, find(graph, good, bad, search))
    runs = sorted([*prober.runner.saved(), *hints.runs], key=lambda run: run.number)
    return Finding(prober, answer, search.evidence, tuple((prober, run) for run in runs), prober)
