"""Rank commits by how much of their change a failing script depends on. No I/O."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from lab.bisect.suspects.changes import CodeChange, Line
from lab.outcome.model import Outcome
from lab.project.layout import tree_path

# Code that the controls run too is run by nearly every script, and so says little about this one.
COMMON_WEIGHT = 0.03
# What each kind of clue is worth, beside one changed line that only this script runs.
_FUNCTION, _VARIABLE, _FRAME, _QUOTED_NAME = 3.0, 1.0, 6.0, 12.0
_INNERMOST_FRAMES = 4
_WORD = re.compile(r"[A-Za-z_]\w+")
# An identifier in quotes, or one with a capital, a digit or an underscore after its first letter.
_NAME = re.compile(r"""(?<=['"`.])[A-Za-z_]\w+|\b[A-Za-z_]\w*[A-Z\d_]\w*|(?<=[:,] )[A-Z]\w+""")


@dataclass
class Executed:
    """The Python of TVM's that a script ran. Each part has a weight, up to 1."""

    lines: dict[Line, float] = field(default_factory=dict)
    functions: dict[tuple[str, str], float] = field(default_factory=dict)  # by path and name
    words: dict[str, float] = field(default_factory=dict)  # the identifiers in those lines

    def add(self, line: Line, weight: float) -> None:
        function = (line.path, line.scope.name)
        self.lines[line] = max(weight, self.lines.get(line, 0))
        self.functions[function] = max(weight, self.functions.get(function, 0))
        for word in _WORD.findall(line.text):
            self.words[word] = max(weight, self.words.get(word, 0))


def rank(
    changes: Sequence[CodeChange], executed: Executed, failure: Outcome | None
) -> list[tuple[CodeChange, float]]:
    """Return the changes that some clue points to, likeliest first, each with its score."""
    names = _rare_names(changes, _NAME.findall(((failure and failure.message) or "")[:1000]))
    frames = [frame for frame in (failure.frames if failure else ()) if not frame.is_plumbing]
    places = [(path, x.function) for x in frames if (path := tree_path(x.file or ""))]
    scored = []
    for change in changes:
        clues = _executed_share(change, executed) + _FRAME * _in_frames(change, places)
        clues += _QUOTED_NAME * sum(weight for x, weight in names.items() if x in change.words)
        # A large commit touches what any script runs.
        scored.append((change, clues / math.sqrt(change.size + 10)))
    return sorted((pair for pair in scored if pair[1] > 0), key=lambda pair: -pair[1])


def _executed_share(change: CodeChange, executed: Executed) -> float:
    """Weigh the changed lines that ran, the functions that they are in, and the values used."""
    total = sum(executed.lines.get(line, 0) for line in change.lines)
    for path, scope in {(line.path, line.scope) for line in change.lines}:
        if scope.is_function:
            total += _FUNCTION * executed.functions.get((path, scope.name), 0)
        elif scope.name:
            total += _VARIABLE * executed.words.get(scope.name.rpartition(".")[2], 0)
    return total


def _in_frames(change: CodeChange, places: Sequence[tuple[str, str]]) -> float:
    """Weigh the failure's frames whose code the change edits. The innermost counts most."""
    edited = {(line.path, line.scope.name.rpartition(".")[2]) for line in change.lines}
    return sum(
        1 / depth
        for depth, (path, function) in enumerate(places[::-1][:_INNERMOST_FRAMES], 1)
        if (path, function) in edited or path in change.native_paths
    )


def _rare_names(changes: Iterable[CodeChange], names: Iterable[str]) -> Mapping[str, float]:
    """Weigh each name by how few of the changes mention it."""
    wanted = set(names)
    counts = Counter(name for change in changes for name in wanted & change.words)
    return {name: 1 / count for name, count in counts.items()}
