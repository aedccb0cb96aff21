"""The order in which an ONNX graph is shrunk. Pure: images/onnx_edit.py makes the edits."""

from collections.abc import Callable
from dataclasses import dataclass

from lab.reduce.minimise import minimise


@dataclass(frozen=True)
class Graph:
    """A valid model, the inputs that it is fed, and what there is to shrink in it."""

    files: dict[str, bytes]  # those that differ from the case's own, which may be large
    operators: list[str]
    outputs: int
    sizes: list[int]  # the lengths of the axes of its inputs and weights, longest first


# Makes an edit of a graph, and gives the result if it is valid and still fails.
TryEdit = Callable[[Graph, dict[str, list[int]]], Graph | None]


def reduce_graph(graph: Graph, try_edit: TryEdit) -> Graph:
    graph = _keep_few(graph, "nodes", len(graph.operators), try_edit)
    graph = _keep_few(graph, "outputs", graph.outputs, try_edit)
    for size in graph.sizes:
        # 1 is often special, by broadcasting; a bug may also need a remainder or a whole vector.
        for smaller in (candidate for candidate in (1, 2, 4, 16) if candidate < size):
            if result := try_edit(graph, {"size": [size, smaller]}):
                graph = result
                break
    return graph


def _keep_few(start: Graph, part: str, count: int, try_edit: TryEdit) -> Graph:
    best = start
    tried: set[tuple[int, ...]] = {()}

    def attempt(kept: list[int]) -> list[int] | None:
        nonlocal best
        if tuple(kept) in tried:
            return None
        tried.add(tuple(kept))
        # Always an edit of `start`, so that the indexes keep their meaning.
        result = try_edit(start, {part: kept})
        best = result or best
        return kept if result else None

    minimise(range(count), attempt)
    return best
