"""The `lab export` command, which writes a failing case up as an issue."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_document, say, say_fields

Output = Annotated[
    Path | None, option("--output -o DIR", "The folder to create.  [default: NAME-export]")
]

Docker = Annotated[
    bool, option("--docker/--no-docker", "Include a Dockerfile and every package that it installs.")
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
    """Run a failing case, and write a bug report, a test, a zip file to attach and a Dockerfile.

    Given a folder, reduce and write up each distinct bug among its targets.
    """
    from lab.cli import bugs
    from lab.cli.trials import TrialFactory
    from lab.export.attachment import ATTACHMENT
    from lab.export.folder import export_case
    from lab.text import format_size

    trials = TrialFactory.of(shared)
    if paths := bugs.targets_in_folder(target, trials):
        folder = bugs.bug_folder(target, output, trials, tvm, repeat, "export")
        bugs.fill_and_show(replace(folder, export=True, docker=docker), paths, as_json)
        return
    trial = trials.for_target(target, tvm, repeat)
    exported = export_case(trial, trials.settings, output, docker)
    assert exported.test
    report, attachment = exported.folder / "issue.md", exported.folder / ATTACHMENT
    test, size = exported.folder / "case" / exported.test.file, attachment.stat().st_size
    if as_json:
        print_document(
            case=trial.case.name,
            path=exported.folder,
            report=report,
            commands=exported.commands,
            bytes=exported.size,
            attachment=attachment,
            attachment_bytes=size,
            left_out=exported.left_out,
            test=test,
            test_checked=exported.test.checked,
        )
        return
    say(f"Exported {trial.case.name} to {exported.folder}")
    too_large = f"{', '.join(exported.left_out)}: too large for GitHub. Try `lab reduce`."
    unchecked = "" if exported.test.checked else " (not seen to fail: try it before you send it)"
    say_fields(
        ("failure", str(exported.result.outcome)),
        *(("deviation", str(deviation)) for deviation in exported.result.deviations),
        ("report", str(report)),
        ("attach", f"{attachment} ({format_size(size)})"),
        ("left out", too_large if exported.left_out else None),
        ("test", f"{test}{unchecked}"),
        ("reproduce", "\n".join(exported.commands)),
    )
