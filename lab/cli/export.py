"""`lab export`."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli import options
from lab.cli.output import print_json, say, say_fields

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", help="The new folder.  [default: NAME-export]"),
]


@options.grouped
def command(
    target: options.Target,
    output: Output = None,
    tvm: options.Tvm = None,
    *,
    shared: options.RunOptions,
    repeat: options.Repeat = 1,
    as_json: options.Json = False,
) -> None:
    """Write a bug report, and a folder that reproduces it with Docker alone."""
    from lab.case.lookup import find_case
    from lab.export.folder import export_case
    from lab.folders import default_folder
    from lab.text import format_size

    settings = shared.settings()
    case = find_case(target, settings)
    trial = shared.trial(case, tvm=tvm, repeat=repeat)
    done = export_case(trial, settings, output or default_folder(case, "export"))
    report = done.folder / "issue.md"
    if as_json:
        written = {"path": done.folder, "report": report, "commands": done.commands}
        print_json({"format": 1, "case": case.name, **written, "bytes": done.size})
        return
    say(f"Exported {case.name} to {done.folder} ({format_size(done.size)})")
    say_fields(
        [
            ("failure", str(done.result.outcome)),
            *(("deviation", str(deviation)) for deviation in done.result.deviations),
            ("report", str(report)),
            ("reproduce", "\n".join(done.commands)),
        ]
    )
