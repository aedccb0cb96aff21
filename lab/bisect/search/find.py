"""Run the whole search: check the ends, narrow the range, and search inside a blamed merge."""

import math
from dataclasses import replace

from lab.bisect.search import graph as walk
from lab.bisect.search.answer import Answer
from lab.bisect.search.graph import Graph
from lab.bisect.search.line import build_seconds
from lab.bisect.search.merges import MergeSearch
from lab.bisect.search.narrow import Search

# A bad end that passes is rerun until a failure with this rate would have appeared.
RAREST_FAILURE_RATE = 0.1
# The failure's rate is first measured by running the bad end until it has reproduced this often.
_REPRODUCTIONS_FOR_RATE = 5


def find(graph: Graph, good: str | None, bad: str, search: Search) -> Answer:
    """Find the change between two related refs. If `good` is None, search back from `bad`."""
    if not bad_end_reproduces(good, bad, search):
        passes = search.evidence.count(bad, "passed")
        # This answer can only be wrong if it relies on passes, which may have been luck.
        miss_chance = (
            (1 - RAREST_FAILURE_RATE) ** passes
            if search.confidence and passes >= _max_bad_end_passes(search)
            else 0.0
        )
        return Answer("no-change", good or bad, bad, confidence=1 - miss_chance)
    if good:
        line = search.line(walk.path(graph, good, bad))
        needs_no_build = build_seconds(line, search.costs())[0] == 0
        if needs_no_build and search.state_of(good) in ("reproduced", "unbuildable"):
            return Answer("no-change", good, bad, lines=[line.refs])
    if not _measure_rate(bad, search):
        return Answer("no-change", good or bad, bad, confidence=0.0, too_rare=True)
    refs = walk.path(graph, good or _search_back(graph, bad, search), bad)

    # Later runs can lower the confidence in an earlier pass, so the search repeats until it needs
    # no further run.
    runs = None
    while runs != search.evidence.total():
        runs = search.evidence.total()
        answer = MergeSearch(graph, search).along(refs)
    if answer.status == "no-change" or search.confidence is None:
        return answer
    error_chance = max(map(search.evidence.error_chance, [answer.good, *answer.cleared]))
    return replace(answer, confidence=1 - error_chance)


def _max_bad_end_passes(search: Search) -> int:
    """Return how many times the bad end must pass before the search accepts that it has no bug."""
    if search.confidence is None:
        return 1
    return max(search.repeat, math.ceil(math.log(1 - search.confidence, 1 - RAREST_FAILURE_RATE)))


def bad_end_reproduces(good: str | None, bad: str, search: Search) -> bool:
    """Return whether the bad end reproduces, rerunning it in case the failure is flaky."""
    if search.state_of(bad) == "passed" and good:
        costs = search.costs()
        # Swapped ends are a likelier cause than flakiness, and are quicker to detect.
        if (not costs.link or good in costs.built) and search.state_of(good) != "passed":
            return False
    while search.state_of(bad) == "passed" and search.evidence.count(
        bad, "passed"
    ) < _max_bad_end_passes(search):
        search.rerun(bad)
    return search.state_of(bad) == "reproduced"


def _measure_rate(bad: str, search: Search) -> bool:
    """Rerun the bad end until it has reproduced often enough to estimate the failure's rate.

    Return False if the failure is so rare that no number of passes could show a commit to be good.
    """
    while search.confidence and search.evidence.count(bad, "reproduced") < _REPRODUCTIONS_FOR_RATE:
        if search.evidence.runs[bad].total() >= _REPRODUCTIONS_FOR_RATE * _max_bad_end_passes(
            search
        ):
            return False
        search.rerun(bad)
    return True


def _search_back(graph: Graph, bad: str, search: Search) -> str:
    """Step back from `bad` in growing strides, and return the first ref that passes.

    Return the oldest ref if none passes.
    """
    refs = walk.first_parents(graph, bad)
    # The strides are longer when each one costs a build.
    distance, growth = (16, 4) if search.costs().link else (1, 2)
    while distance < len(refs) and search.confirmed_state(refs[distance]) != "passed":
        distance *= growth
    oldest = refs[min(distance, len(refs) - 1)]
    search.state_of(oldest)
    return oldest
