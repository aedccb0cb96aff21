"""Keeping the cache under its budget."""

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
    cached: list[CacheEntry]
    removed: list[CacheEntry]
    aged: list[CacheEntry]  # the logs and results that went


def over_budget(
    cached: Sequence[CacheEntry], budget: int, busy_since: float = math.inf
) -> list[CacheEntry]:
    """The least recently used that must go. What a running lab may be using stays."""
    excess = sum(entry.size for entry in cached) - budget
    chosen = []
    for entry in sorted(cached, key=lambda entry: (entry.used, -entry.depth)):
        if (excess <= 0 < budget) or entry.used >= busy_since:
            break
        chosen.append(entry)
        excess -= entry.size
    return chosen


def prune(settings: Settings, dry_run: bool, older_than: float | None = None) -> Pruned:
    """Logs and results go only with `older_than`, in seconds."""
    with progress.step("Measuring what lab keeps"):
        cached = list(on_disk(settings.home))
        owner.clear_dead(settings.home)
        try:
            if settings.runtime != "local":
                cached += in_engine(DockerRuntime(settings).engine, settings)
        except EngineError as error:
            progress.notice(f"{error.message}\nImages and volumes are left out.")
    busy_since = owner.busy_since(settings.home)
    chosen = over_budget(cached, settings.cache_budget, busy_since)
    aged: list[CacheEntry] = []
    if older_than is not None:
        aged += written_before(settings.home, min(time.time() - older_than, busy_since))
    removed, aged = ([e for e in going if dry_run or e.remove()] for going in (chosen, aged))
    return Pruned(cached, removed, aged)
