"""TVM's commits as the space of a bisect."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise

from lab.bisect.clues import Clues, change_of
from lab.bisect.search import graph as walk
from lab.bisect.search.graph import Graph
from lab.bisect.search.line import Change
from lab.project.repository import Repository
from lab.report.bisect.model import Point
from lab.settings import Settings
from lab.trial import Trial


@dataclass(frozen=True)
class Commits:
    repository: Repository
    good: str | None
    bad: str
    template: Trial
    # Those that trials need, which name the checkout if an end is one.
    settings: Settings
    # For each (parent, child) on a line that has been read, the paths in which they differ.
    _paths: dict[tuple[str, str], Sequence[str]] = field(default_factory=dict)
    # The native fingerprint of each commit on those lines.
    fingerprints: dict[str, str] = field(default_factory=dict)

    @cached_property
    def graph(self) -> Graph:
        ends = filter(None, (self.good, self.bad))
        listed = self.repository.mirror.git("rev-list", "--topo-order", "--parents", *ends, "--")
        return {ref: parents for ref, *parents in map(str.split, listed.splitlines()[::-1])}

    def trial(self, ref: str) -> Trial:
        return replace(self.template, tvm=ref)

    def point(self, ref: str) -> Point:
        commit = self.repository.commit(ref)
        date = commit.date.date().isoformat()
        return Point(None, ref, commit.subject, commit.author, date, commit.pull_request)

    def is_older(self, one: str, other: str) -> bool:
        base = walk.merge_base(self.graph, one, other)
        if base in (one, other):
            return base != other
        return self.repository.commit(one).date < self.repository.commit(other).date

    def changes(self, refs: Sequence[str], clues: Clues) -> Sequence[Change]:
        edges = [walk.in_order(self.graph, *pair) for pair in pairwise(refs)]
        if any(edge not in self._paths for edge in edges):
            self._read(refs, edges)
        return [change_of(self._paths[edge], clues) for edge in edges]

    def paths(self, parent: str, child: str) -> Sequence[str]:
        options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
        return self.repository.mirror.git("diff-tree", *options, parent, child).split("\0")[:-1]

    @property
    def web(self) -> str | None:
        address = self.repository.mirror.name.rstrip("/").removesuffix(".git")
        found = re.fullmatch(r".*[/@]github\.com[:/]([\w.-]+/[\w.-]+)", address)
        return f"https://github.com/{found[1]}" if found else None

    def _read(self, refs: Sequence[str], edges: Sequence[tuple[str, str]]) -> None:
        """One `git log` for each stretch of first parents, since a line may have thousands."""

        def kind(at: int) -> tuple[bool, bool]:
            parent, child = edges[at]
            return self.graph[child][0] == parent, parent == refs[at]

        for (is_first, rising), places in groupby(range(len(edges)), kind):
            stretch = [edges[at] for at in places][:: 1 if rising else -1]
            if is_first:
                for change in self.repository.changes(stretch[0][0], stretch[-1][1]):
                    self._paths[change.commit.parents[0], change.commit.hash] = change.paths
                    self.fingerprints[change.commit.hash] = change.fingerprint.native
            else:
                self._paths.update({edge: self.paths(*edge) for edge in stretch})
        for ref in refs:
            if ref not in self.fingerprints:
                self.fingerprints[ref] = self.repository.fingerprint(ref).native
