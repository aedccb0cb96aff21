"""`lab doctor`."""

import typer

from lab.cli import options
from lab.cli.output import print_document, say, say_marked
from lab.errors import MachineError


@options.grouped
def command(machine: options.MachineOptions, as_json: options.Json = False) -> None:
    """Check the engine, disk, memory, network sources and GPU, and give the fix for each."""
    from lab.upkeep.doctor import examine

    findings = examine(machine.settings())
    if as_json:
        print_document(checks=list(map(vars, findings)))
    for finding in [] if as_json else findings:
        say_marked(finding.state, f"{finding.check:<12} {finding.detail}", width=8)
        if finding.fix:
            say(f"{'':<22}{finding.fix}")
    raise typer.Exit(MachineError.exit_code if any(f.state == "error" for f in findings) else 0)
