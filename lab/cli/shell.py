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


def command(
    target: options.Target,
    tvm: options.Tvm = None,
    variant: options.Variant = None,
    line: Command = None,
    packages: options.With = None,
    python: options.Python = None,
    llvm: options.Llvm = None,
    cuda: options.Cuda = None,
    device: options.Device = None,
    gpus: options.Gpus = None,
    memory: options.Memory = None,
    repo: options.Repo = None,
    runtime: options.Runtime = None,
    offline: options.Offline = None,
) -> None:
    """Open a shell in a case's environment, in a copy of its folder."""
    from dataclasses import replace

    from lab import progress
    from lab.case.lookup import find_case
    from lab.cli.inputs import pins_from
    from lab.settings import load_settings
    from lab.trial import Trial, prepare, set_up
    from lab.trial.harness import job_for

    settings = load_settings(gpus=gpus, memory=memory, repo=repo, runtime=runtime, offline=offline)
    case = find_case(target, settings)
    trial = Trial(case, tvm, variant, pins_from(packages, python, llvm, cuda), device)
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
