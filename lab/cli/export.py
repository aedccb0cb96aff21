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

Docker = Annotated[
    bool,
    typer.Option("--docker/--no-docker", help="Add a Dockerfile and all its packages."),
]


@options.grouped
def command(
    target: options.Target,
    output: Output = None,
    tvm: options.Tvm = None,
    *,
    shared: options.RunOptions,
    repeat: options.Repeat = 1,
    docker: Docker = True,
    as_json: options.Json = False,
) -> None:
    """Write a bug report, a test, a small file to attach, and a Dockerfile."""
    from lab.case.lookup import find_case
    from lab.export.attachment import ATTACHMENT
    from lab.export.folder import export_case
    from lab.folders import default_folder
    from lab.text import format_size

    settings = shared.settings()
    case = find_case(target, settings)
    trial = shared.trial(case, tvm=tvm, repeat=repeat)
    done = export_case(trial, settings, output or default_folder(case, "export"), docker)
    assert done.test
    report, attachment = done.folder / "issue.md", done.folder / ATTACHMENT
    test, size = done.folder / "case" / done.test.file, attachment.stat().st_size
    if as_json:
        print_json(
            {
                "format": 1,
                "case": case.name,
                "path": done.folder,
                "report": report,
                "commands": done.commands,
                "bytes": done.size,
                "attachment": attachment,
                "attachment_bytes": size,
                "left_out": done.left_out,
                "test": test,
                "test_checked": done.test.checked,
            }
        )
        return
    say(f"Exported {case.name} to {done.folder}")
    too_large = f"{', '.join(done.left_out)}: too large for GitHub. Try `lab reduce`."
    unchecked = "" if done.test.checked else " (not seen to fail: try it before you send it)"
    say_fields(
        [
            ("failure", str(done.result.outcome)),
            *(("deviation", str(deviation)) for deviation in done.result.deviations),
            ("report", str(report)),
            ("attach", f"{attachment} ({format_size(size)})"),
            ("left out", too_large if done.left_out else None),
            ("test", f"{test}{unchecked}"),
            ("reproduce", "\n".join(done.commands)),
        ]
    )
