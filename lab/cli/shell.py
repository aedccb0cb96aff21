"""`lab shell`."""

import shlex
from typing import Annotated

import typer

from lab.cli import options

Command = Annotated[
    str | None,
    typer.Option("--command", "-c", metavar="TEXT", help="Run this, in bash or gdb, and leave."),
]
Gdb = Annotated[bool, typer.Option("--gdb", help="Run the script under gdb, up to its crash.")]


@options.grouped
def command(
    target: options.Target,
    tvm: options.Tvm = None,
    *,
    shared: options.SandboxOptions,
    line: Command = None,
    gdb: Gdb = False,
) -> None:
    """Open a shell in a case's environment, in a copy of its folder."""
    from lab import progress
    from lab.case.lookup import find_case
    from lab.case.variants import plain_command
    from lab.debug.shell import open_gdb, open_shell
    from lab.trial import prepare, set_up

    settings = shared.settings()
    case = find_case(target, settings)
    trial = shared.trial(case, tvm=tvm)
    prepared = prepare(set_up(trial, settings))
    for deviation in prepared.deviations:
        progress.notice(f"Deviation, {deviation}")
    if line is None and not gdb:
        runs = shlex.join(plain_command(trial.case, prepared.setup.variant))
        progress.notice(f"`{runs}` runs the case. Edits are not kept.")
    raise typer.Exit((open_gdb if gdb else open_shell)(prepared, line))
