"""The native build of a commit: from lab's state, else from the shared cache, else compiled."""

import time
from dataclasses import dataclass
from typing import Literal

from lab import state
from lab.build.cache import Entry, Record, SharedCache
from lab.build.compile import Compilation, Compiled
from lab.build.failures import BuildFailed
from lab.build.recipe import Recipe
from lab.build.trust import private_scope
from lab.history.archive import write_archive
from lab.history.submodules import parts
from lab.project.needs import read_needs
from lab.project.repository import Repository
from lab.runtime import owner
from lab.runtime.protocol import Layer, Runtime
from lab.settings import Settings

How = Literal["reused", "incremental", "full"]


@dataclass(frozen=True)
class Build:
    entry: Entry
    record: Record
    how: How


@dataclass(frozen=True)
class Builder:
    settings: Settings
    runtime: Runtime
    repository: Repository
    toolchain: Layer
    recipe: Recipe

    def provide(self, commit: str) -> Build:
        """Raises BuildFailed, now or from the record of an earlier attempt."""
        fingerprint = self.repository.fingerprint(commit).native
        common = Entry(self.settings.home, self.recipe.key(fingerprint))
        with state.locked(self.settings.home, f"build-{common.key}", f"building {commit[:10]}"):
            build = self._find(common) or self._make(commit, fingerprint, common)
        if build.record.error is not None:
            raise BuildFailed(
                f"TVM {commit[:10]} does not build: {build.record.error}",
                f"The log is {build.entry.log}. Another `compiler`, `llvm`, `cmake` or "
                "`cmake_options` under [pins] in case.toml may get past it. To try the same "
                "again, delete the log's folder.",
            )
        return build

    def _find(self, entry: Entry) -> Build | None:
        record = entry.read()
        if record is None and self._shared:
            record = self._shared.pull(entry)
        return Build(entry, record, "reused") if record else None

    @property
    def _shared(self) -> SharedCache | None:
        address = self.settings.cache
        if not address or (self.settings.offline and "://" in address.removeprefix("file://")):
            return None
        return SharedCache(address)

    def _make(self, commit: str, fingerprint: str, common: Entry) -> Build:
        scope = private_scope(self.repository, commit)
        entry = Entry(common.home, state.digest(common.key, scope)) if scope else common
        if scope and (record := entry.read()):
            return Build(entry, record, "reused")
        # One at a time, since a build takes all the cores and as much memory as there is.
        with state.locked(self.settings.home, "compile", "a build of TVM"):
            started = time.monotonic()
            compiled = self._compile(commit, entry, scope)
        record = Record(
            commit=commit,
            fingerprint=fingerprint,
            profile=self.recipe.profile,
            seconds=round(time.monotonic() - started, 1),
            sha256=None if compiled.error else state.file_sha256(entry.archive),
            error=compiled.error,
        )
        entry.write(record)
        if self._shared and not scope and not compiled.error:
            self._shared.push(entry, record)
        return Build(entry, record, compiled.how)

    def _compile(self, commit: str, entry: Entry, scope: str | None) -> Compiled:
        with owner.scratch(self.settings.home) as scratch:
            source = scratch / "source.tar"
            with source.open("wb") as file:
                write_archive(parts(self.repository, commit, self.recipe.needs_submodule), file)
            entry.clear()
            return Compilation(
                runtime=self.runtime,
                toolchain=self.toolchain,
                recipe=self.recipe,
                entry=entry,
                source=source,
                standard=read_needs(self.repository, commit).standard,
                title=f"Building TVM {commit[:10]}",
                scope=scope,
            ).run()
