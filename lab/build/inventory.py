"""Look up existing builds and their include graphs, for planning. Nothing is built here."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property

from pydantic import BaseModel, ValidationError

from lab import state
from lab.build.archive import Stored, open_archive
from lab.build.cache import INCLUDES, BuildEntry, Record, local_entries
from lab.build.recipe import Recipe
from lab.project.repository import Repository
from lab.settings import Settings


class Includes(BaseModel):
    """The include graph of a built tree, as the compiler reported it."""

    weights: list[int]  # the estimated cost of compiling each object file
    # For each source or header, a hexadecimal bit mask of the object files that depend on it.
    readers: dict[str, str]

    def share(self, paths: Iterable[str]) -> float:
        """Return the fraction of a cold build that must be recompiled if these files change."""
        bits = 0
        for path in paths:
            bits |= int(self.readers.get(path, "0"), 16)
        redone = sum(weight for at, weight in enumerate(self.weights) if bits >> at & 1)
        return redone / max(1, sum(self.weights))


class Inventory:
    """A snapshot of the builds in the local cache and in the shared archive.

    The archive is listed only once. Call `refresh` after a build to reread the local cache.
    """

    def __init__(self, settings: Settings, repository: Repository) -> None:
        self._settings, self._repository = settings, repository
        self.refresh()

    def refresh(self) -> None:
        self._local = {entry.key: record for entry, record in local_entries(self._settings.home)}

    def find(self, recipe: Recipe, fingerprint: str) -> Record | None:
        """Return the record of the local or shared build that would be reused, or None.

        The record may describe a build that failed.
        """
        common = BuildEntry(self._settings.home, recipe.key(fingerprint))
        private = common.in_scope(self._repository.mirror.name)
        local, key = self._local, common.key
        return local.get(key) or self._shared.get(key) or local.get(private.key)

    def fingerprints(self, recipes: Collection[Recipe]) -> set[str]:
        """Return the fingerprints that have a cached build made with any of these recipes."""
        digests = {recipe.digest: recipe for recipe in recipes}
        return {
            record.fingerprint
            for record in (*self._local.values(), *self._shared.values())
            if record.recipe in digests and self.find(digests[record.recipe], record.fingerprint)
        }

    def includes(self, recipe: Recipe) -> Includes | None:
        """Return the include graph of this repository's latest local build with this recipe."""
        for key, record in reversed(self._local.items()):
            path = BuildEntry(self._settings.home, key).folder / INCLUDES
            ours = record.recipe == recipe.digest and path.exists()
            if ours and self._repository.mirror.has(record.commit):
                with suppress(ValidationError):
                    return Includes.model_validate(state.read_json(path))
        return None

    @cached_property
    def _shared(self) -> dict[str, Stored]:
        archive = open_archive(self._settings)
        return archive.records() if archive else {}
