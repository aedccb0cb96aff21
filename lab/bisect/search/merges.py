"""Narrow a line, and then go into the merges that it blames."""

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
    graph: Graph
    search: Search
    # The merges that led here. Branches that merge each other could lead back into one.
    entered: tuple[str, ...] = ()

    def along(self, refs: Sequence[str]) -> Answer:
        """The answer on a line that ends in a ref that reproduces."""
        state = self.search.evidence.state
        low, high = narrow(self.search.line(refs), self.search) if len(refs) > 1 else (0, 0)
        if state(refs[low]) != "passed":
            return Answer("no-change", refs[0], refs[-1], lines=[refs])
        relapse = next((ref for ref in refs[:low] if state(ref) == "reproduced"), None)
        bounds = Answer("range", refs[low], refs[high], lines=[refs], relapse=relapse)
        if high == low + 1:
            return self._blame(bounds)
        return self._range(refs[low : high + 1], bounds)

    def _blame(self, bounds: Answer) -> Answer:
        """Name the later of two neighbours, unless it is a merge that only passed the change on."""
        look, settle = self.search.look, self.search.settle
        parent, child = walk.in_order(self.graph, bounds.good, bounds.bad)
        found = replace(bounds, status="found", candidates=[child])
        others = [other for other in self.graph[child] if other != parent]
        suspects = [other for other in others if settle(other) != look(parent)]
        if not suspects:
            return replace(found, cleared=[ref for ref in others if look(ref) == "passed"])

        branch = min(suspects, key=lambda ref: look(ref) in UNTESTABLE)
        base = walk.merge_base(self.graph, parent, branch)
        if base is None or settle(base) == look(child):
            return replace(found, fork=base or branch)
        inner = self._enter(child, base, branch, parent, bounds)
        return inner or replace(bounds, candidates=walk.brought_in(self.graph, parent, child))

    def _range(self, refs: Sequence[str], bounds: Answer) -> Answer:
        """List the candidates, unless an untestable merge has a branch that shows the change."""
        candidates: list[str] = []
        for pair in pairwise(refs):
            parent, child = walk.in_order(self.graph, *pair)
            if (child,) == self.entered[-1:]:
                candidates.append(child)
                continue
            before, after = (refs[0], refs[-1]) if parent == pair[0] else (refs[-1], refs[0])
            for branch in (other for other in self.graph[child] if other != parent):
                base = walk.merge_base(self.graph, parent, branch)
                shows_it = self.search.settle(branch) == self.search.look(after)
                if (
                    base
                    and shows_it
                    and (inner := self._enter(child, base, branch, before, bounds))
                ):
                    return inner
            candidates += walk.brought_in(self.graph, parent, child)
        return replace(bounds, candidates=list(dict.fromkeys(candidates)))

    def _enter(
        self, merge: str, base: str, branch: str, before: str, outer: Answer
    ) -> Answer | None:
        """Search a merged branch for a change from how `before` behaves; None if it has none."""
        look = self.search.look
        if merge in self.entered or self.search.settle(base) not in (look(before), *UNTESTABLE):
            return None
        refs = walk.path(self.graph, base if look(base) == look(before) else before, branch)
        if look(branch) in UNTESTABLE:
            refs.append(merge)
        step = 1 if look(before) == "passed" else -1
        inner = replace(self, entered=(*self.entered, merge)).along(refs[::step])
        early, late = (inner.good, inner.bad)[::step]
        if inner.status == "no-change" or early not in walk.ancestors(self.graph, late):
            return None
        lines = [*outer.lines, *inner.lines]
        return replace(inner, lines=lines, relapse=outer.relapse or inner.relapse)
