"""Traverse a history that is given as a map from each commit to its parents, first parent first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

Graph = Mapping[str, Sequence[str]]


def chain(refs: Sequence[str]) -> Graph:
    """Return a linear history from refs that are listed oldest first, such as releases."""
    return {refs[0]: (), **{ref: (parent,) for parent, ref in pairwise(refs)}}


def ancestors(graph: Graph, start: str) -> set[str]:
    """Return `start` and every commit that is reachable from it."""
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
    """Return the commits from `start` back to the merge base and then forward to `end`.

    The list is empty if the two share no history. Any two neighbours in it are a commit and one of
    its parents, so the search can treat it as linear whichever branches the ends are on.
    """
    base = merge_base(graph, start, end)
    if base is None:
        return []
    children = defaultdict(list)
    for ref, parents in graph.items():
        for parent in parents:
            children[parent].append(ref)
    descendants = ancestors(children, base)

    def down_to_base(tip: str) -> list[str]:
        refs = [tip]
        while refs[-1] != base:
            refs.append(next(parent for parent in graph[refs[-1]] if parent in descendants))
        return refs

    return down_to_base(start) + down_to_base(end)[-2::-1]


def in_order(graph: Graph, one: str, other: str) -> tuple[str, str]:
    """Return two adjacent commits in the order (parent, child)."""
    return (one, other) if one in graph[other] else (other, one)


def brought_in(graph: Graph, parent: str, child: str) -> list[str]:
    """Return the commits that are in the history of `child` but not in the history of `parent`."""
    return [child] if len(graph[child]) == 1 else between(graph, parent, child)


def between(graph: Graph, one: str, other: str) -> list[str]:
    """Return the commits that are in the history of exactly one of the two given commits."""
    differing = ancestors(graph, one) ^ ancestors(graph, other)
    return [ref for ref in graph if ref in differing]
