"""Remove the least recently used cache entries until the cache fits its budget."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from lab import progress
from lab.errors import EngineError
from lab.runtime import owner
from lab.runtime.docker import DockerRuntime
from lab.settings import Settings
from lab.upkeep.disk_usage import CacheEntry, in_engine, on_disk, written_before


@dataclass(frozen=True)
class Pruned:
    """All the cache entries that `prune` found, and what it removed (or would, in a dry run)."""

    cached: list[CacheEntry]
    removed: list[CacheEntry]
    expired: list[CacheEntry]  # the logs and results removed for their age


def over_budget(
    cached: Sequence[CacheEntry], budget: int, busy_since: float = math.inf
) -> list[CacheEntry]:
    """Return the least recently used entries that must be removed to fit `budget`.

    Entries used at or after the time `busy_since` are kept, since a running lab may need them.
    """
    excess = sum(entry.size for entry in cached) - budget
    chosen = []
    for entry in sorted(cached, key=lambda entry: (entry.used, -entry.depth)):
        if (excess <= 0 < budget) or entry.used >= busy_since:
            break
        chosen.append(entry)
        excess -= entry.size
    return chosen


def prune(settings: Settings, dry_run: bool, older_than: float | None = None) -> Pruned:
    """Remove cache entries until the cache fits the budget, or with `dry_run` only list them.

    Logs and results are removed only if `older_than`, an age in seconds, is given.
    """
    with progress.step("Measuring what lab keeps"):
        cached = list(on_disk(settings.home))
        owner.clean_up_dead_processes(settings.home)
        try:
            if settings.runtime != "local":
                cached += in_engine(DockerRuntime(settings).engine, settings)
        except EngineError as error:
            progress.notice(f"{error.message}\nImages and volumes are left out.")
    busy_since = owner.busy_since(settings.home)
    chosen = over_budget(cached, settings.cache_budget, busy_since)
    expired: list[CacheEntry] = []
    if older_than is not None:
        expired += written_before(settings.home, min(time.time() - older_than, busy_since))
    removed, expired = (
        [e for e in entries if dry_run or e.remove()] for entries in (chosen, expired)
    )
    return Pruned(cached, removed, expired)
