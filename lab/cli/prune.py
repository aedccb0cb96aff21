"""The `lab prune` command, which frees disk space."""

import re
from typing import Annotated

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_document, say, say_table
from lab.errors import InputError
from lab.text import format_size

Budget = Annotated[
    str | None,
    option(
        "--cache-budget --budget SIZE", "The total size that the caches may keep.  [default: 50G]"
    ),
]
OlderThan = Annotated[
    str | None,
    option(
        "--older-than AGE", "Also remove logs and results older than AGE, such as 12h, 30d or 8w."
    ),
]


def command(
    budget: Budget = None,
    dry_run: Annotated[
        bool, option("--dry-run", "Remove nothing; only show what would be removed.")
    ] = False,
    runtime: options.Runtime = None,
    as_json: options.Json = False,
    older_than: OlderThan = None,
) -> None:
    """Show lab's disk usage, and remove the least recently used cache entries to fit a budget."""
    from lab.settings import load_settings
    from lab.upkeep.disk_usage import bytes_by_kind, record_sizes
    from lab.upkeep.prune import prune

    settings = load_settings(cache_budget=budget, runtime=runtime)
    age = None if older_than is None else _parse_age(older_than)
    kept = record_sizes(settings.home)
    pruned = prune(settings, dry_run, age)
    sizes, removed_entries = bytes_by_kind(pruned.cached), [*pruned.removed, *pruned.expired]
    freed_by_kind = bytes_by_kind(removed_entries)
    if as_json:
        removed = [{"kind": e.kind, "name": e.name, "bytes": e.size} for e in removed_entries]
        kept = {kind: size - freed_by_kind[kind] for kind, size in kept.items()}
        totals = {"budget": settings.cache_budget, "cache": sizes, "kept": kept}
        print_document(dry_run=dry_run, **totals, freed=freed_by_kind.total(), removed=removed)
        return
    verb = "Would remove" if dry_run else "Removed"
    rows = [
        (
            kind,
            format_size(size),
            format_size(freed_by_kind[kind]) if kind in sizes + freed_by_kind else "kept",
        )
        for kind, size in (*sizes.most_common(), *kept.items())
    ]
    say_table([("WHAT", "SIZE", verb.upper()), *rows])
    left = sizes.total() - bytes_by_kind(pruned.removed).total()
    say(f"\n{verb} {format_size(freed_by_kind.total())}, leaving {format_size(left)} of caches.")
    if left > settings.cache_budget:
        say("That is over the budget, because the rest is in use.")


def _parse_age(age: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(h|d|w)(?:ours?|ays?|eeks?)?", age.strip().lower())
    if not found:
        raise InputError(
            f"--older-than: {age!r} is not a valid age.", "Give a unit: 12h, 30d or 8w."
        )
    return float(found[1]) * 3600 * {"h": 1, "d": 24, "w": 7 * 24}[found[2]]
