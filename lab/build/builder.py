"""Get a commit's compiled libraries from the local cache, the shared cache, or a new build."""

import time
from dataclasses import dataclass

from lab import progress, state
from lab.build import inputs
from lab.build.archive import open_archive
from lab.build.cache import READ, BuildEntry, Record, local_entries
from lab.build.compile import Compilation, Compiled, How, Tools
from lab.build.failures import BuildFailed
from lab.build.recipe import Recipe
from lab.build.trust import private_scope
from lab.history.submodules import source_parts
from lab.history.tar import write_archive
from lab.project.needs import read_needs
from lab.project.repository import Repository
from lab.runtime import owner
from lab.settings import Settings

# How many recent builds are checked for one that a commit with another fingerprint can reuse.
_MOST_COMPARED = 20


@dataclass(frozen=True)
class Build:
    """A finished build: its place in the local cache, its record, and how it was obtained."""

    entry: BuildEntry
    record: Record
    how: How


@dataclass(frozen=True)
class Builder:
    """Provides the builds of one repository's commits, all made with one recipe."""

    settings: Settings
    repository: Repository
    tools: Tools
    recipe: Recipe

    def provide(self, commit: str) -> Build:
        """Return the build of `commit`, compiling only if no cache has it.

        Raise BuildFailed if the commit does not compile, or if the cache records an earlier
        failure.
        """
        fingerprint = self.repository.fingerprint(commit).native
        key = self.recipe.key(fingerprint)
        while True:
            common = BuildEntry(self.settings.home, key)
            with state.locked(self.settings.home, f"build-{key}", f"building {commit[:10]}"):
                build = self._find(common) or self._make(commit, fingerprint, common)
            if (
                outside := self._outside_digest(commit, build.record)
            ) == build.record.outside_digest:
                break
            # The build depends on files outside the fingerprint, and those files differ in this
            # commit, so this commit needs a key of its own.
            key = state.digest(key, outside)
        if build.record.error is not None:
            failure = BuildFailed(
                f"TVM {commit[:10]} does not build: {build.record.error}",
                f"The log is {build.entry.log}. Another `compiler`, `llvm`, `cmake` or "
                "`cmake_options` under [pins] in case.toml may fix the build. To retry with the "
                "same pins, delete the log's folder.",
            )
            failure.error = build.record.error
            raise failure
        return build

    def _outside_digest(self, commit: str, record: Record) -> str | None:
        """Hash the commit's versions of the files that the build uses outside its fingerprint."""
        if commit == record.commit:
            return record.outside_digest
        return inputs.outside_digest(self.repository.mirror.git, commit, record.outside)

    def _find(self, entry: BuildEntry) -> Build | None:
        record = entry.read()
        if record is None and (archive := open_archive(self.settings)):
            record = archive.pull(entry)
        return Build(entry, record, "reused") if record else None

    def _make(self, commit: str, fingerprint: str, common: BuildEntry) -> Build:
        """Compile `commit`, unless a private or an equivalent build of it can be reused."""
        scope = private_scope(self.repository, commit)
        entry = common.in_scope(scope)
        if scope and (record := entry.read()):
            return Build(entry, record, "reused")
        if record := self._copy_equivalent(commit, fingerprint, entry, scope):
            if not scope:
                self._share(entry, record)
            return Build(entry, record, "reused")
        # Compile one build at a time, since a build uses all the cores and all the memory.
        with state.locked(self.settings.home, "compile", "a build of TVM"):
            compiled, seconds = self._compile(commit, entry, scope)
        record = Record(
            commit=commit,
            fingerprint=fingerprint,
            profile=self.recipe.profile,
            seconds=round(seconds, 1),
            recipe=self.recipe.digest,
            **compiled.fields,
        )
        git = self.repository.mirror.git
        record.outside_digest = inputs.outside_digest(git, commit, record.outside)
        entry.write(record)
        if not scope and not record.error:
            self._share(entry, record)
        return Build(entry, record, compiled.how)

    def _copy_equivalent(
        self, commit: str, fingerprint: str, entry: BuildEntry, scope: str | None
    ) -> Record | None:
        """Copy into `entry` a cached build that read none of the files that `commit` changes.

        Return the record of the copy, or None if there is no such build.
        """
        mirror = self.repository.mirror
        built = local_entries(self.settings.home)
        same_recipe = [x for x in built if x[1].recipe == self.recipe.digest and not x[1].error]
        for other, record in same_recipe[::-1][:_MOST_COMPARED]:
            common = BuildEntry(self.settings.home, self.recipe.key(record.fingerprint))
            read = (state.read_json(other.folder / READ) or {}).get("files")
            if (
                read
                and other in (common, common.in_scope(scope))
                and other != entry
                and mirror.git.commit_named(record.commit)
                and inputs.changes_only_unread_files(mirror.git, record.commit, commit, set(read))
                and self._outside_digest(commit, record) == record.outside_digest
                and other.read()
            ):
                copy = record.model_copy(update={"fingerprint": fingerprint, "timing": None})
                entry.copy_from(other, copy)
                return copy
        return None

    def _compile(self, commit: str, entry: BuildEntry, scope: str | None) -> tuple[Compiled, float]:
        with owner.scratch(self.settings.home) as scratch:
            sources = source_parts(self.repository, commit, self.recipe.needs_submodule)
            recipe = self.tools.install_for(self.recipe)
            started, source = time.monotonic(), scratch / "source.tar"
            with source.open("wb") as file:
                write_archive(sources, file)
            entry.clear()
            standard = read_needs(self.repository, commit).standard
            title = f"Building TVM {commit[:10]}"
            compiled = Compilation(self.tools, recipe, entry, source, standard, title, scope).run()
        if compiled.profile != self.recipe.profile:
            # The build fell back to another profile, so its timing would mislead estimates.
            compiled.fields.pop("timing", None)
        return compiled, time.monotonic() - started

    def _share(self, entry: BuildEntry, record: Record) -> None:
        """Upload the build if there is a writable shared cache. A failure is only a notice."""
        archive = open_archive(self.settings)
        if archive and not archive.is_read_only:
            try:
                archive.push(entry, record)
            except Exception as error:  # Each of fsspec's back ends has errors of its own.
                progress.notice(f"Cannot write to the shared cache {archive.address}: {error}")
