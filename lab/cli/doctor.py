"""The `lab doctor` command, which checks that this machine can run cases."""

import typer

from lab.cli import options
from lab.cli.output import print_document, say, say_marked
from lab.errors import MachineError


@options.grouped
def command(machine: options.MachineOptions, as_json: options.Json = False) -> None:
    """Check Docker, disk, memory, download sources and GPU, and say how to fix any problem."""
    from lab.upkeep.doctor import run_checks

    checks = run_checks(machine.settings())
    if as_json:
        print_document(checks=list(map(vars, checks)))
    for check in [] if as_json else checks:
        say_marked(check.state, f"{check.check:<12} {check.detail}", width=8)
        if check.fix:
            say(f"{'':<22}{check.fix}")
    raise typer.Exit(MachineError.exit_code if any(f.state == "error" for f in checks) else 0)
