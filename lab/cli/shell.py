"""The `lab shell` command, which opens a shell or gdb in a case's environment."""

import shlex
from typing import Annotated

import typer

from lab.cli import options
from lab.cli.options import option

Line = Annotated[
    str | None,
    option("--command -c TEXT", "Run this command in bash (or in gdb, with --gdb) and exit."),
]


@options.grouped
def command(
    target: options.Target,
    tvm: options.Tvm = None,
    *,
    shared: options.SandboxOptions,
    patch: options.PatchFile = None,
    line: Line = None,
    gdb: Annotated[
        bool, option("--gdb", "Run the script under gdb, and stop where it crashes.")
    ] = False,
) -> None:
    """Open a shell in a case's environment, in a copy of its folder."""
    from lab import progress
    from lab.case.variants import plain_command
    from lab.cli.trials import TrialFactory
    from lab.debug import open_gdb, open_shell
    from lab.trial import prepare_trial

    trials = TrialFactory.of(shared, patch)
    trial = trials.for_target(target, tvm)
    prepared = prepare_trial(trial, trials.settings)
    for deviation in prepared.deviations:
        progress.notice(f"Deviation, {deviation}")
    if line is None and not gdb:
        run_command = shlex.join(plain_command(trial.case, prepared.setup.variant))
        progress.notice(f"`{run_command}` runs the case. Edits are not kept.")
    raise typer.Exit((open_gdb if gdb else open_shell)(prepared, line))
