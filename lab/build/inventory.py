"""Which builds exist, and what a built tree includes. For those who plan; it builds nothing."""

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
    """A tree's include graph, as the compiler reported it."""

    weights: list[int]  # the cost of each object
    readers: dict[str, str]  # for each file, a hexadecimal number with a bit for each object

    def share(self, paths: Iterable[str]) -> float:
        """Of a cold build's compiling, what a change to these files repeats."""
        bits = 0
        for path in paths:
            bits |= int(self.readers.get(path, "0"), 16)
        redone = sum(weight for at, weight in enumerate(self.weights) if bits >> at & 1)
        return redone / max(1, sum(self.weights))


class Inventory:
    """It lists the archive once. Call `refresh` after a build."""

    def __init__(self, settings: Settings, repository: Repository) -> None:
        self._settings, self._repository = settings, repository
        self.refresh()

    def refresh(self) -> None:
        self._local = {entry.key: record for entry, record in local_entries(self._settings.home)}

    def find(self, recipe: Recipe, fingerprint: str) -> Record | None:
        """The build that would be reused, from here or from the archive. It may have failed."""
        common = BuildEntry(self._settings.home, recipe.key(fingerprint))
        private = common.within(self._repository.mirror.name)
        local, key = self._local, common.key
        return local.get(key) or self._shared.get(key) or local.get(private.key)

    def fingerprints(self, recipes: Collection[Recipe]) -> set[str]:
        """Those that have a build by one of these recipes."""
        digests = {recipe.digest: recipe for recipe in recipes}
        return {
            record.fingerprint
            for record in (*self._local.values(), *self._shared.values())
            if record.recipe in digests and self.find(digests[record.recipe], record.fingerprint)
        }

    def includes(self, recipe: Recipe) -> Includes | None:
        """Of the tree that was last compiled here from this repository by this recipe."""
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
