"""`lab export`."""

from pathlib import Path
from typing import Annotated

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_document, say, say_fields

Output = Annotated[
    Path | None, option("--output -o DIR", "The new folder.  [default: NAME-export]")
]

Docker = Annotated[bool, option("--docker/--no-docker", "Add a Dockerfile and all its packages.")]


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
    from lab.cli.trials import Trials
    from lab.export.attachment import ATTACHMENT
    from lab.export.folder import export_case
    from lab.text import format_size

    trials = Trials.of(shared)
    trial = trials.for_target(target, tvm, repeat)
    done = export_case(trial, trials.settings, output, docker)
    assert done.test
    report, attachment = done.folder / "issue.md", done.folder / ATTACHMENT
    test, size = done.folder / "case" / done.test.file, attachment.stat().st_size
    if as_json:
        print_document(
            case=trial.case.name,
            path=done.folder,
            report=report,
            commands=done.commands,
            bytes=done.size,
            attachment=attachment,
            attachment_bytes=size,
            left_out=done.left_out,
            test=test,
            test_checked=done.test.checked,
        )
        return
    say(f"Exported {trial.case.name} to {done.folder}")
    too_large = f"{', '.join(done.left_out)}: too large for GitHub. Try `lab reduce`."
    unchecked = "" if done.test.checked else " (not seen to fail: try it before you send it)"
    say_fields(
        ("failure", str(done.result.outcome)),
        *(("deviation", str(deviation)) for deviation in done.result.deviations),
        ("report", str(report)),
        ("attach", f"{attachment} ({format_size(size)})"),
        ("left out", too_large if done.left_out else None),
        ("test", f"{test}{unchecked}"),
        ("reproduce", "\n".join(done.commands)),
    )
