"""`lab prune`."""

from typing import Annotated

import typer

from lab.cli import options
from lab.cli.output import print_json, say, say_table
from lab.text import format_size

Budget = Annotated[
    str | None,
    typer.Option(
        "--cache-budget", "--budget", metavar="SIZE", help="What may stay.  [default: 50G]"
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")]


def command(
    budget: Budget = None,
    dry_run: DryRun = False,
    runtime: options.Runtime = None,
    as_json: options.Json = False,
) -> None:
    """Show what takes the space, and remove the least recently used to fit a budget."""
    from lab.settings import load_settings
    from lab.upkeep.disk_usage import bytes_by_kind, records
    from lab.upkeep.prune import prune

    settings = load_settings(cache_budget=budget, runtime=runtime)
    pruned, kept = prune(settings, dry_run), records(settings.home)
    sizes, going = bytes_by_kind(pruned.cached), bytes_by_kind(pruned.removed)
    freed = going.total()
    if as_json:
        removed = [{"kind": h.kind, "name": h.name, "bytes": h.size} for h in pruned.removed]
        totals = {"budget": settings.cache_budget, "cache": sizes, "kept": kept, "freed": freed}
        print_json({"format": 1, "dry_run": dry_run, **totals, "removed": removed})
        return
    verb = "Would remove" if dry_run else "Removed"
    rows = [
        (kind, format_size(size), format_size(going[kind])) for kind, size in sizes.most_common()
    ]
    rows += [(kind, format_size(size), "never pruned") for kind, size in kept.items()]
    say_table([("WHAT", "SIZE", verb.upper()), *rows])
    left = sizes.total() - freed
    say(f"\n{verb} {format_size(freed)}, leaving {format_size(left)}.")
    if left > settings.cache_budget:
        say("That is over the budget, because the rest is in use.")
