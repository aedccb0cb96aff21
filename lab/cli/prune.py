"""`lab prune`."""

import re
from typing import Annotated

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_document, say, say_table
from lab.errors import InputError
from lab.text import format_size

Budget = Annotated[
    str | None, option("--cache-budget --budget SIZE", "What may stay.  [default: 50G]")
]
OlderThan = Annotated[
    str | None, option("--older-than AGE", "Also remove logs and results older than 12h, 30d, 8w.")
]


def command(
    budget: Budget = None,
    dry_run: Annotated[bool, option("--dry-run", "Only say what would go.")] = False,
    runtime: options.Runtime = None,
    as_json: options.Json = False,
    older_than: OlderThan = None,
) -> None:
    """Show what takes the space, and remove the least recently used to fit a budget."""
    from lab.settings import load_settings
    from lab.upkeep.disk_usage import bytes_by_kind, records
    from lab.upkeep.prune import prune

    settings = load_settings(cache_budget=budget, runtime=runtime)
    age = None if older_than is None else _seconds(older_than)
    kept = records(settings.home)
    pruned = prune(settings, dry_run, age)
    sizes, gone = bytes_by_kind(pruned.cached), [*pruned.removed, *pruned.aged]
    going = bytes_by_kind(gone)
    if as_json:
        removed = [{"kind": e.kind, "name": e.name, "bytes": e.size} for e in gone]
        kept = {kind: size - going[kind] for kind, size in kept.items()}
        totals = {"budget": settings.cache_budget, "cache": sizes, "kept": kept}
        print_document(dry_run=dry_run, **totals, freed=going.total(), removed=removed)
        return
    verb = "Would remove" if dry_run else "Removed"
    rows = [
        (kind, format_size(size), format_size(going[kind]) if kind in sizes + going else "kept")
        for kind, size in (*sizes.most_common(), *kept.items())
    ]
    say_table([("WHAT", "SIZE", verb.upper()), *rows])
    left = sizes.total() - bytes_by_kind(pruned.removed).total()
    say(f"\n{verb} {format_size(going.total())}, leaving {format_size(left)} of caches.")
    if left > settings.cache_budget:
        say("That is over the budget, because the rest is in use.")


def _seconds(age: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(h|d|w)(?:ours?|ays?|eeks?)?", age.strip().lower())
    if not found:
        raise InputError(f"--older-than: {age!r} is no age.", "Give a unit: 12h, 30d or 8w.")
    return float(found[1]) * 3600 * {"h": 1, "d": 24, "w": 7 * 24}[found[2]]
