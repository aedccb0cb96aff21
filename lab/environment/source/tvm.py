"""Plan the environment of a TVM that is built from a commit."""

import datetime
import re
from dataclasses import replace
from functools import cached_property

from packaging.version import Version

from lab.build.recipe import Recipe
from lab.case.lock import Lock
from lab.case.model import Deviation, Fix, Pins
from lab.environment.constraints import Constraints, Requirements
from lab.environment.source.options import SourceOptions
from lab.environment.source.plan import requirements_for
from lab.environment.spec import EnvironmentSpec, Tree
from lab.environment.stack import HOME_FILES
from lab.history.commits import Commit
from lab.project.needs import read_needs
from lab.project.patch import Patch
from lab.project.repository import Choice, ReportClues, Repository
from lab.project.toolchains import toolchain_for
from lab.project.versions import read_version
from lab.settings import Settings


class SourceTvm:
    """A TVM that is built from a commit. `WheelTvm` is the counterpart for releases.

    Given a full commit hash, it fetches nothing until the commit is needed, because the case may be
    skipped before then.
    """

    is_wheel = False

    def __init__(
        self,
        settings: Settings,
        ref: str,
        options: SourceOptions,
        reporter: ReportClues,
        patch: Patch | None = None,
    ) -> None:
        self._patch = patch  # one that changes native files
        self._options, self._named, self._reporter = options, ref, reporter
        self.repository = Repository.for_refs(settings, ref)
        self.ref = ref if re.fullmatch(r"[0-9a-f]{40}", ref) else self._commit.hash

    @cached_property
    def _choice(self) -> Choice:
        return self.repository.choose(self._named, self._reporter)

    @property
    def _commit(self) -> Commit:
        return self._choice.commit

    @property
    def version(self) -> Version | None:
        return read_version(self.repository.mirror.git, self._commit.hash)

    @property
    def date(self) -> datetime.date | None:
        """Return the commit's date, or None if the commit has not been fetched."""
        return self._commit.date.date() if self.repository.mirror.has(self.ref) else None

    @property
    def deviations(self) -> tuple[Deviation, ...]:
        return self._choice.deviations + read_needs(self.repository, self._commit.hash).deviations

    def is_same(self, ref: str) -> bool:
        """Return whether `ref`, a case's pin, names this TVM. Nothing is fetched."""
        return ref == self._named or (len(ref) >= 7 and self.ref.startswith(ref))

    def has_fix(self, fix: Fix) -> bool:
        """Return whether this commit contains the fix, judged by ancestry or else by version."""
        if fix.commit and (commit := self.repository.mirror.find(fix.commit)):
            return self.repository.is_ancestor(commit, self._commit.hash)
        # A development version sorts before its release, so it counts as unfixed: the fix may have
        # landed at any time before the release.
        return bool(fix.release and self.version and Version(fix.release) <= self.version)

    def requirements(self, constraints: Constraints) -> Requirements:
        commit = self._commit
        toolchain = self._options.toolchain or toolchain_for(self.repository, commit.hash)
        return requirements_for(toolchain, constraints, commit.date.date())

    def spec(self, base: str, lock: Lock, pins: Pins) -> EnvironmentSpec:
        other = self._options.library_from
        library = self._tree(self.repository.resolve(other).hash) if other else None
        tree = replace(self._tree(self._commit.hash), library=library, name=self._named)
        needs, built = (read_needs(self.repository, t.commit) for t in (tree, library or tree))
        pins = Pins(conda=built.libraries, cmake_options=built.cmake_options).overlaid(pins)
        recipe = Recipe.of(lock, pins, self._options.profile, built.builds_cython)
        homes = {HOME_FILES: " ".join(files)} if (files := needs.home_files) else {}
        return EnvironmentSpec(base, lock, tree, recipe, needs.variables | homes)

    def _tree(self, commit: str) -> Tree:
        mirror, patched = self.repository.mirror, (commit, self._patch) if self._patch else None
        if self._patch:
            commit = self._patch.diff.apply_to_commit(mirror, commit, f"TVM {commit[:10]}")
        fingerprint = self.repository.fingerprint(commit)
        return Tree(commit, fingerprint, address=mirror.address, patched=patched)
