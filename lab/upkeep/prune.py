"""Keeping the cache under its budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lab import progress
from lab.errors import EngineError
from lab.runtime import owner
from lab.runtime.docker import DockerRuntime
from lab.settings import Settings
from lab.upkeep.disk_usage import CacheEntry, in_engine, on_disk


@dataclass(frozen=True)
class Pruned:
    cached: list[CacheEntry]
    removed: list[CacheEntry]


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


def prune(settings: Settings, dry_run: bool) -> Pruned:
    with progress.step("Measuring what lab keeps"):
        cached = list(on_disk(settings.home))
        owner.clear_dead(settings.home)
        try:
            if settings.runtime != "local":
                cached += in_engine(DockerRuntime(settings).engine, settings)
        except EngineError as error:
            progress.notice(f"{error.message}\nImages and volumes are left out.")
    chosen = over_budget(cached, settings.cache_budget, owner.busy_since(settings.home))
    return Pruned(cached, [entry for entry in chosen if dry_run or entry.remove()])
