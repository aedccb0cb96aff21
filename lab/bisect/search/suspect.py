"""Test one suspected commit against its parent, before searching the whole range."""

from lab.bisect.search.answer import Answer
from lab.bisect.search.find import find
from lab.bisect.search.graph import Graph
from lab.bisect.search.narrow import Search

# The side that should fail gets this many runs to do so, in case the failure is flaky.
_MOST_PASSES = 3


def prove_suspect(graph: Graph, commit: str, is_fix: bool, search: Search) -> Answer | None:
    """Return the answer if the commit and its parent behave differently, and otherwise None.

    No other ref is run. The runs stay in the search's evidence either way.
    """
    if len(graph[commit]) != 1:
        return None
    (parent,) = graph[commit]
    good, bad = (commit, parent) if is_fix else (parent, commit)
    while search.state_of(bad) == "passed" and search.evidence.count(bad, "passed") < _MOST_PASSES:
        search.rerun(bad)
    if search.state_of(bad) != "reproduced" or search.state_of(good) != "passed":
        return None
    answer = find({parent: (), commit: (parent,)}, good, bad, search)
    return answer if answer.status == "found" else None
