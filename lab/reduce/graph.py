"""Choose the edits that shrink an ONNX graph.

This module does no I/O: images/lab_onnx/edit.py applies the edits.
"""

from collections.abc import Callable
from dataclasses import dataclass

from lab.reduce.minimise import minimise


@dataclass(frozen=True)
class Graph:
    """A valid ONNX model with its input data, and the parts of it that can be shrunk."""

    files: dict[str, bytes]  # only the changed files, since the case's originals may be large
    operators: list[str]
    outputs: int
    sizes: list[int]  # the lengths of the axes of its inputs and weights, longest first


# Applies an edit to a graph. Returns the result if it is valid and still fails, and otherwise None.
TryEdit = Callable[[Graph, dict[str, list[int]]], Graph | None]


def reduce_graph(graph: Graph, try_edit: TryEdit) -> Graph:
    """Return the smallest failing graph found: remove nodes, then outputs, then shorten axes."""
    graph = _minimise_part(graph, "nodes", len(graph.operators), try_edit)
    graph = _minimise_part(graph, "outputs", graph.outputs, try_edit)
    for size in graph.sizes:
        # Length 1 broadcasts and can hide the bug. A bug may also need a remainder or full vector.
        for smaller in (candidate for candidate in (1, 2, 4, 16) if candidate < size):
            if result := try_edit(graph, {"size": [size, smaller]}):
                graph = result
                break
    return graph


def _minimise_part(start: Graph, part: str, count: int, try_edit: TryEdit) -> Graph:
    """Remove as many nodes or outputs as possible while the graph still fails.

    `part` is "nodes" or "outputs", and `count` is how many of them `start` has.
    """
    best = start
    tried: set[tuple[int, ...]] = {()}

    def attempt(kept: list[int]) -> list[int] | None:
        nonlocal best
        if tuple(kept) in tried:
            return None
        tried.add(tuple(kept))
        # Every edit is applied to `start`, so that the indexes keep their meaning.
        result = try_edit(start, {part: kept})
        best = result or best
        return kept if result else None

    minimise(range(count), attempt)
    return best
