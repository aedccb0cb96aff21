"""The whole search: check the ends, narrow the line between them, and go into a blamed merge."""

import math
from dataclasses import replace

from lab.bisect.search import graph as walk
from lab.bisect.search.answer import Answer
from lab.bisect.search.graph import Graph
from lab.bisect.search.line import build_seconds
from lab.bisect.search.merges import MergeSearch
from lab.bisect.search.narrow import Search

# The bad end is run until a failure as rare as this would have shown.
RAREST = 0.1
# The failure's rate is first measured by running the bad end until it has reproduced this often.
_REPRODUCTIONS = 5


def find(graph: Graph, good: str | None, bad: str, search: Search) -> Answer:
    """Search between two related commits, or with no `good`, back from `bad`."""
    if not bad_end_reproduces(good, bad, search):
        passes = search.evidence.count(bad, "passed")
        # Only an answer that rests on passes alone can be wrong.
        unseen = (1 - RAREST) ** passes if search.confidence and passes >= patience(search) else 0.0
        return Answer("no-change", good or bad, bad, confidence=1 - unseen)
    if good:
        line = search.line(walk.path(graph, good, bad))
        cheap = build_seconds(line, search.costs())[0] == 0
        if cheap and search.look(good) in ("reproduced", "unbuildable"):
            return Answer("no-change", good, bad, lines=[line.refs])
    if not _measure_rate(bad, search):
        return Answer("no-change", good or bad, bad, confidence=0.0, too_rare=True)
    refs = walk.path(graph, good or _search_back(graph, bad, search), bad)

    # Later runs can lower the trust in an earlier pass, so go round until nothing more is asked.
    runs = None
    while runs != search.evidence.total():
        runs = search.evidence.total()
        answer = MergeSearch(graph, search).along(refs)
    if answer.status == "no-change" or search.confidence is None:
        return answer
    doubt = max(map(search.evidence.doubt, [answer.good, *answer.cleared]))
    return replace(answer, confidence=1 - doubt)


def patience(search: Search) -> int:
    """How many passes of the bad end show that it is not bad."""
    if search.confidence is None:
        return 1
    return max(search.repeat, math.ceil(math.log(1 - search.confidence, 1 - RAREST)))


def bad_end_reproduces(good: str | None, bad: str, search: Search) -> bool:
    if search.look(bad) == "passed" and good:
        costs = search.costs()
        # Ends that were given the wrong way round are the likelier cause, and quicker to show.
        if (not costs.link or good in costs.built) and search.look(good) != "passed":
            return False
    while search.look(bad) == "passed" and search.evidence.count(bad, "passed") < patience(search):
        search.again(bad)
    return search.look(bad) == "reproduced"


def _measure_rate(bad: str, search: Search) -> bool:
    """False if the failure is too rare: no number of passes could then clear a commit."""
    while search.confidence and search.evidence.count(bad, "reproduced") < _REPRODUCTIONS:
        if search.evidence.runs[bad].total() >= _REPRODUCTIONS * patience(search):
            return False
        search.again(bad)
    return True


def _search_back(graph: Graph, bad: str, search: Search) -> str:
    """The first ref to pass in ever longer strides back from `bad`, or else the oldest."""
    refs = walk.first_parents(graph, bad)
    # A stride that costs a build is made longer.
    distance, growth = (16, 4) if search.costs().link else (1, 2)
    while distance < len(refs) and search.settle(refs[distance]) != "passed":
        distance *= growth
    oldest = refs[min(distance, len(refs) - 1)]
    search.look(oldest)
    return oldest
