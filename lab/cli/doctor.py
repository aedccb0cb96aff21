"""`lab doctor`."""

import typer

from lab.cli import options
from lab.cli.output import print_document, say, say_marked
from lab.errors import MachineError


def command(
    runtime: options.Runtime = None,
    repo: options.Repo = None,
    offline: options.Offline = None,
    as_json: options.Json = False,
) -> None:
    """Check the engine, disk, memory, network sources and GPU, and give the fix for each."""
    from lab.settings import load_settings
    from lab.upkeep.doctor import examine

    findings = examine(load_settings(runtime=runtime, repo=repo, offline=offline))
    if as_json:
        print_document(checks=list(map(vars, findings)))
    for finding in [] if as_json else findings:
        say_marked(finding.state, f"{finding.check:<12} {finding.detail}", width=8)
        if finding.fix:
            say(f"{'':<22}{finding.fix}")
    raise typer.Exit(MachineError.exit_code if any(f.state == "error" for f in findings) else 0)
