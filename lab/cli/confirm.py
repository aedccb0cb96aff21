"""The `lab confirm` command, which runs the source-built cases and records those that reproduce."""

import typer

from lab.cli import options
from lab.errors import InputError


@options.grouped
def command(targets: options.Targets = None, *, machine: options.MachineOptions) -> None:
    """Run cases on their pinned versions, and record in case.toml that they reproduce.

    Their variants run too. With no target, run the bundled cases whose TVM is built from source.
    """
    from lab.cli import batch_render
    from lab.cli.targets import targets_from
    from lab.trial import batch, confirm

    settings = machine.settings()
    paths = targets_from(targets, False, settings) if targets else confirm.built_from_source()
    if script := next((path for path in paths if not path.is_dir()), None):
        raise InputError(f"{script} is not a case.", "Turn it into a case with `lab import`.")
    items = []
    for path in paths:
        for item in confirm.confirm(settings, path):
            batch_render.show_line(item)
            items.append(item)
    batch_render.show_summary(items)
    raise typer.Exit(batch.exit_code(items, allow_skips=False))
