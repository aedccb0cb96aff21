"""Narrow a range of commits, and continue the search inside any merge that is blamed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from lab.bisect.search import graph as walk
from lab.bisect.search.answer import Answer
from lab.bisect.search.evidence import UNTESTABLE
from lab.bisect.search.graph import Graph
from lab.bisect.search.narrow import Search, narrow


@dataclass(frozen=True)
class MergeSearch:
    """A search that follows the change into merged branches to find the commit that made it."""

    graph: Graph
    search: Search
    # The merges whose branches the search is currently inside. Without this list, branches that
    # merge each other could lead the search in a circle.
    entered: tuple[str, ...] = ()

    def along(self, refs: Sequence[str]) -> Answer:
        """Search a path of adjacent refs whose last ref reproduces, and return the answer."""
        state = self.search.evidence.state
        low, high = narrow(self.search.line(refs), self.search) if len(refs) > 1 else (0, 0)
        if state(refs[low]) != "passed":
            return Answer("no-change", refs[0], refs[-1], lines=[refs])
        relapse = next((ref for ref in refs[:low] if state(ref) == "reproduced"), None)
        bounds = Answer("range", refs[low], refs[high], lines=[refs], relapse=relapse)
        if high == low + 1:
            return self._blame(bounds)
        return self._range_answer(refs[low : high + 1], bounds)

    def _blame(self, bounds: Answer) -> Answer:
        """Return the answer once the good and bad bounds are adjacent commits.

        The later commit is blamed, unless it is a merge that only brought the change in from its
        branch. In that case the branch is searched.
        """
        state_of, confirmed_state = self.search.state_of, self.search.confirmed_state
        parent, child = walk.in_order(self.graph, bounds.good, bounds.bad)
        found = replace(bounds, status="found", candidates=[child])
        others = [other for other in self.graph[child] if other != parent]
        suspects = [other for other in others if confirmed_state(other) != state_of(parent)]
        if not suspects:
            return replace(found, cleared=[ref for ref in others if state_of(ref) == "passed"])

        branch = min(suspects, key=lambda ref: state_of(ref) in UNTESTABLE)
        base = walk.merge_base(self.graph, parent, branch)
        if base is None or confirmed_state(base) == state_of(child):
            return replace(found, fork=base or branch)
        inner = self._search_branch(child, base, branch, parent, bounds)
        return inner or replace(bounds, candidates=walk.brought_in(self.graph, parent, child))

    def _range_answer(self, refs: Sequence[str], bounds: Answer) -> Answer:
        """Return the answer when untestable commits lie between the good and bad bounds.

        If one of the commits is a merge whose branch shows the change, that branch is searched.
        Otherwise every commit between the bounds is listed as a candidate.
        """
        candidates: list[str] = []
        for pair in pairwise(refs):
            parent, child = walk.in_order(self.graph, *pair)
            if (child,) == self.entered[-1:]:
                candidates.append(child)
                continue
            before, after = (refs[0], refs[-1]) if parent == pair[0] else (refs[-1], refs[0])
            for branch in (other for other in self.graph[child] if other != parent):
                base = walk.merge_base(self.graph, parent, branch)
                shows_change = self.search.confirmed_state(branch) == self.search.state_of(after)
                if (
                    base
                    and shows_change
                    and (inner := self._search_branch(child, base, branch, before, bounds))
                ):
                    return inner
            candidates += walk.brought_in(self.graph, parent, child)
        return replace(bounds, candidates=list(dict.fromkeys(candidates)))

    def _search_branch(
        self, merge: str, base: str, branch: str, before: str, outer: Answer
    ) -> Answer | None:
        """Search a merged branch for the commit at which it stops behaving like the ref `before`.

        `base` is where the branch begins and `branch` is its tip. Return None if the change is not
        found on the branch.
        """
        state_of = self.search.state_of
        if merge in self.entered or self.search.confirmed_state(base) not in (
            state_of(before),
            *UNTESTABLE,
        ):
            return None
        refs = walk.path(self.graph, base if state_of(base) == state_of(before) else before, branch)
        if state_of(branch) in UNTESTABLE:
            refs.append(merge)
        step = 1 if state_of(before) == "passed" else -1
        inner = replace(self, entered=(*self.entered, merge)).along(refs[::step])
        early, late = (inner.good, inner.bad)[::step]
        if inner.status == "no-change" or early not in walk.ancestors(self.graph, late):
            return None
        lines = [*outer.lines, *inner.lines]
        return replace(inner, lines=lines, relapse=outer.relapse or inner.relapse)
