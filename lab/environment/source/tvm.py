"""A TVM that is built from a commit."""

import datetime
import re
from functools import cached_property

from packaging.version import Version

from lab.build.builder import Builder
from lab.build.recipe import Recipe
from lab.case.lock import Lock
from lab.case.model import Fix
from lab.environment.source.install import library_layer, python_layer
from lab.environment.source.options import SourceOptions
from lab.environment.source.plan import plan_for
from lab.environment.tvm import Constraints, Installed, Plan
from lab.history.commits import Commit
from lab.project.repository import Repository, address_for
from lab.project.toolchains import toolchain_for
from lab.project.versions import read_version
from lab.runtime.protocol import Layer, Runtime
from lab.settings import Settings


class SourceTvm:
    """Given a full hash, it fetches nothing until asked: a case may be skipped before that."""

    def __init__(self, settings: Settings, ref: str, options: SourceOptions | None) -> None:
        self._settings = settings
        self._options = options or SourceOptions()
        self._named = ref
        address = address_for(settings.repo, ref)
        self._repository = Repository(settings.home, address, offline=settings.offline)
        self.ref = ref if re.fullmatch(r"[0-9a-f]{40}", ref) else self._commit.hash

    @cached_property
    def _commit(self) -> Commit:
        return self._repository.resolve(self._named)

    @property
    def version(self) -> Version | None:
        return read_version(self._repository.mirror.git, self._commit.hash)

    @property
    def date(self) -> datetime.date | None:
        return self._commit.date.date() if self._repository.mirror.has(self.ref) else None

    def is_same(self, ref: str) -> bool:
        return ref == self._named or (len(ref) >= 7 and self.ref.startswith(ref))

    def has_fix(self, fix: Fix) -> bool:
        if fix.commit and (commit := self._repository.mirror.find(fix.commit)):
            return self._repository.is_ancestor(commit, self._commit.hash)
        # A tree's version is a development one until its release, and the fix may come any time.
        return bool(fix.release and self.version and Version(fix.release) <= self.version)

    def plan(self, constraints: Constraints) -> Plan:
        commit = self._commit
        toolchain = self._options.toolchain or toolchain_for(self._repository, commit.hash)
        return plan_for(toolchain, constraints, commit.date.date())

    def install(
        self, runtime: Runtime, lock: Lock, packages: Layer, constraints: Constraints
    ) -> Installed:
        recipe = Recipe.of(lock, constraints.pins, self._options.profile)
        builder = Builder(self._settings, runtime, self._repository, packages.stack[0], recipe)
        other = self._options.library_from
        build = builder.provide((self._repository.resolve(other) if other else self._commit).hash)
        layer = python_layer(library_layer(packages, build), self._repository, self.ref)
        return Installed(layer, build.how, commit=self.ref, built_from=build.record.commit)
