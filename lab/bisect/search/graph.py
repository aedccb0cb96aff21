"""Walks over a history, given as each commit's parents, first parent first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

Graph = Mapping[str, Sequence[str]]


def chain(refs: Sequence[str]) -> Graph:
    """A history with no branches, such as a list of releases, oldest first."""
    return {refs[0]: (), **{ref: (parent,) for parent, ref in pairwise(refs)}}


def ancestors(graph: Graph, start: str) -> set[str]:
    """`start` and all that it reaches."""
    found = {start}
    waiting = [start]
    while waiting:
        for parent in graph.get(waiting.pop(), ()):
            if parent not in found:
                found.add(parent)
                waiting.append(parent)
    return found


def first_parents(graph: Graph, start: str) -> list[str]:
    line = [start]
    while graph[line[-1]]:
        line.append(graph[line[-1]][0])
    return line


def merge_base(graph: Graph, one: str, other: str) -> str | None:
    common = ancestors(graph, one) & ancestors(graph, other)
    newest = common.difference(*(graph[ref] for ref in common))
    return min(newest, default=None)


def path(graph: Graph, start: str, end: str) -> list[str]:
    """From `start` down to the merge base and up to `end`; empty if they share no history.

    Any two neighbours on it are a commit and one of its parents, so the search treats it as a
    plain line whichever branches the ends are on.
    """
    base = merge_base(graph, start, end)
    if base is None:
        return []
    children = defaultdict(list)
    for ref, parents in graph.items():
        for parent in parents:
            children[parent].append(ref)
    above = ancestors(children, base)

    def down_to_base(tip: str) -> list[str]:
        refs = [tip]
        while refs[-1] != base:
            refs.append(next(parent for parent in graph[refs[-1]] if parent in above))
        return refs

    return down_to_base(start) + down_to_base(end)[-2::-1]


def in_order(graph: Graph, one: str, other: str) -> tuple[str, str]:
    """Two neighbours as (parent, child)."""
    return (one, other) if one in graph[other] else (other, one)


def brought_in(graph: Graph, parent: str, child: str) -> list[str]:
    """The commits that `child` has and `parent` lacks."""
    return [child] if len(graph[child]) == 1 else between(graph, parent, child)


def between(graph: Graph, one: str, other: str) -> list[str]:
    """The commits that only one of the two has."""
    differing = ancestors(graph, one) ^ ancestors(graph, other)
    return [ref for ref in graph if ref in differing]
