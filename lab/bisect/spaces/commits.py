"""Provide TVM's commits as the versions to bisect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby, pairwise

from lab.bisect.journal import Journal
from lab.bisect.request import Request
from lab.bisect.search.graph import in_order, merge_base
from lab.bisect.search.line import Diff
from lab.bisect.spaces.base import Space, tvm_trial_factory
from lab.bisect.spaces.diffs import ScriptFiles, diff_of
from lab.build.inventory import Includes
from lab.build.trust import web_address
from lab.case.model import Case
from lab.case.onnx import is_model, with_default_frontend
from lab.environment.source.options import SourceOptions
from lab.errors import InputError
from lab.history.commits import read_commits
from lab.project.lines import has_relay
from lab.project.refs import tags_of
from lab.project.releases import known_wheels
from lab.project.repository import Repository
from lab.report.bisect.model import Point
from lab.settings import Settings
from lab.trial import Trial
from lab.trial.resolving import resolve_trial


def between_commits(request: Request, settings: Settings, journal: Journal) -> Space:
    """Resolve the request's ends to commits, and return their history as the space to bisect."""
    named = [end for end in (request.good, request.bad) if end]
    repository = Repository.for_refs(settings, *named)
    mirror = repository.mirror
    # An end may be a local checkout, so every probe must look for its commit in that repository.
    if mirror.local:
        settings = replace(settings, repo=mirror.address)
    resolved = [_resolve(end, request.trial, settings, repository, journal) for end in named]
    ends = [commit for commit, _ in resolved]
    deviations = [text for _, texts in resolved for text in texts]
    good, bad = ends[0] if request.good else None, ends[-1]

    listed = mirror.git("rev-list", "--topo-order", "--parents", *ends, "--")
    graph = {ref: parents for ref, *parents in map(str.split, listed.splitlines()[::-1])}
    if good and merge_base(graph, good, bad) is None:
        raise InputError(
            f"{request.good} and {request.bad} share no history in {mirror.name}.",
            "Give two commits of one project. If the clone is shallow, `git fetch --unshallow`.",
        )
    newest = max(repository.commit(end).date for end in ends).date()
    trial = tvm_trial_factory(request.trial, settings, bad, newest)
    web = web_address(repository)
    may_compile = not request.no_build
    return Commits(
        graph,
        good,
        bad,
        trial,
        settings,
        web,
        {},
        deviations,
        may_compile=may_compile,
        repository=repository,
    )


def _resolve(
    end: str, trial: Trial, settings: Settings, repository: Repository, journal: Journal
) -> tuple[str, list[str]]:
    """Return the commit that `lab run` would use for `end`, and the deviations it would report.

    Both are saved in the journal, so that a resumed bisect uses the same commit.
    """
    # With options for a build, a checkout is never run on a wheel.
    trial = replace(trial, tvm=end, source=trial.source or SourceOptions())
    tvm = cache(lambda: resolve_trial(trial, settings).tvm)
    return (
        journal.remember(
            end, lambda: repository.resolve(end).hash if tvm().is_wheel else tvm().ref
        ),
        journal.remember(f"deviations of {end}", lambda: list(map(str, tvm().deviations))),
    )


@dataclass(kw_only=True)
class Commits(Space):
    """The commits to bisect, with the files that each of them changes."""

    repository: Repository
    # This caches the changed paths of each (parent, child) pair that has been read from git.
    _paths: dict[tuple[str, str], Sequence[str]] = field(default_factory=dict)

    def fixed_case(self, case: Case) -> Case:
        """Make an ONNX model use the bad end's front end, Relay or Relax, on every commit.

        Otherwise the commit that removed Relay could be blamed. A case that is not a model is
        returned unchanged.
        """
        if not is_model(case):
            return case
        uses_relay = has_relay(self.repository.mirror.git, self.bad)
        return with_default_frontend(case, "relay" if uses_relay else "relax")

    def point(self, ref: str) -> Point:
        return self.points([ref])[0]

    def points(self, refs: Sequence[str]) -> list[Point]:
        return [
            Point(None, x.hash, x.subject, x.author, x.date.date().isoformat(), x.pull_request)
            for x in read_commits(self.repository.mirror.git, refs)
        ]

    def is_older(self, one: str, other: str) -> bool:
        base = merge_base(self.graph, one, other)
        if base in (one, other):
            return base != other
        return self.repository.commit(one).date < self.repository.commit(other).date

    def diffs(
        self, refs: Sequence[str], script_files: ScriptFiles, includes: Includes | None
    ) -> Sequence[Diff]:
        edges = [in_order(self.graph, *pair) for pair in pairwise(refs)]
        if any(edge not in self._paths for edge in edges):
            self._read_changes(refs, edges)
        diffs = [diff_of(self._paths[edge], script_files, includes) for edge in edges]
        factors = (self.suspicion.get(child, 1) for _, child in edges)
        return [
            replace(diff, python=diff.python * factor, native=diff.native * factor)
            for diff, factor in zip(diffs, factors, strict=True)
        ]

    def paths(self, parent: str, child: str) -> Sequence[str]:
        options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
        return self.repository.mirror.git("diff-tree", *options, parent, child).split("\0")[:-1]

    def wheels(self) -> Iterator[tuple[str, str]]:
        """Yield each final release that branched off between the ends, with its branch point."""
        repository, line = self.repository, self.line()
        for wheel in known_wheels(self.settings):
            tags = (f"refs/tags/{tag}" for tag in tags_of(wheel.version) if wheel.is_final)
            if tagged := next(filter(None, map(repository.mirror.git.commit_named, tags)), None):
                forks = {repository.merge_base(tagged, end) for end in (line[0], line[-1])}
                yield from ((str(wheel.version), ref) for ref in line[1:-1] if ref in forks)

    def _read_changes(self, refs: Sequence[str], edges: Sequence[tuple[str, str]]) -> None:
        """Cache the changed paths of each (parent, child) edge and the fingerprint of each ref.

        A range may have thousands of commits, so each stretch of first parents takes one `git log`.
        """

        def kind(index: int) -> tuple[bool, bool]:
            parent, child = edges[index]
            return self.graph[child][0] == parent, parent == refs[index]

        for (is_first_parent, goes_forward), indexes in groupby(range(len(edges)), kind):
            stretch = [edges[index] for index in indexes][:: 1 if goes_forward else -1]
            if is_first_parent:
                for change in self.repository.changes(stretch[0][0], stretch[-1][1]):
                    self._paths[change.commit.parents[0], change.commit.hash] = change.paths
                    self.fingerprints[change.commit.hash] = change.fingerprint.native
            else:
                self._paths.update({edge: self.paths(*edge) for edge in stretch})
        for ref in refs:
            if ref not in self.fingerprints:
                self.fingerprints[ref] = self.repository.fingerprint(ref).native
