"""`lab shell`."""

import os
from typing import Annotated

import typer

from lab.cli import options

Command = Annotated[
    str | None, typer.Option("--command", "-c", metavar="TEXT", help="Run this and leave.")
]
_START = """\
cp -R "$LAB_INPUT/case/." .
if [ -n "$LAB_COMMAND" ]; then exec bash -c "$LAB_COMMAND"; fi
exec bash --norc
"""


@options.grouped
def command(
    target: options.Target,
    tvm: options.Tvm = None,
    *,
    shared: options.SandboxOptions,
    line: Command = None,
) -> None:
    """Open a shell in a case's environment, in a copy of its folder."""
    from dataclasses import replace

    from lab import progress
    from lab.case.lookup import find_case
    from lab.trial import prepare, set_up
    from lab.trial.harness import job_for

    settings = shared.settings()
    case = find_case(target, settings)
    trial = shared.trial(case, tvm=tvm)
    prepared = prepare(set_up(trial, settings))
    for deviation in prepared.deviations:
        progress.notice(f"Deviation, {deviation}")
    if line is None:
        progress.notice(
            f"`python {prepared.setup.variant.script}` runs the case. Edits are not kept."
        )
    with prepared.card() as card:
        uuids, limits = [card.uuid] if card else [], prepared.setup.limits
        job = job_for(prepared.installed.layer, _START, case.files, limits, uuids)
        extra = {"LAB_COMMAND": line or "", "TERM": os.environ.get("TERM", "dumb"), "PS1": "lab$ "}
        raise typer.Exit(prepared.runtime.shell(replace(job, env={**job.env, **extra})))
