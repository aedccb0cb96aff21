"""The `lab triage` command, which takes raw bug reports to replies."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import error_document, print_error, print_json, say, say_table

if TYPE_CHECKING:
    from lab.triage.driver import Triaged

Reports = Annotated[
    list[str],
    typer.Argument(
        metavar="REPORT",
        help="A file, a folder of files, a GitHub issue's number or URL, or the URL of a topic "
        "on the TVM forum.",
    ),
]
Output = Annotated[
    Path, option("--output -o DIR", "Write each report's case and reply in a new folder here.")
]
Build = Annotated[
    bool,
    option("--build", "Also compile the report's own TVM, and prove the commit with a bisect."),
]
Timeout = Annotated[
    str | None,
    option("--timeout SECONDS", "The time limit for one run of a script.  [default: 60]"),
]
Jobs = Annotated[int | None, option("--jobs N", "How many versions to run in parallel.", min=1)]


def command(
    reports: Reports,
    output: Output = Path("triage"),
    build: Build = False,
    timeout: Timeout = None,
    jobs: Jobs = None,
    repo: options.Repo = None,
    runtime: options.Runtime = None,
    offline: options.Offline = None,
    as_json: options.Json = False,
) -> None:
    """Run bug reports on every release, and write the reply to each. Nothing is posted."""
    from lab.settings import load_settings
    from lab.triage.driver import triage_reports

    settings = load_settings(
        repo=repo, runtime=runtime, offline=offline, timeout=timeout, jobs=jobs
    )
    done = triage_reports(reports, settings, output, build)
    if as_json:
        print_json(
            [x.to_json() | (error_document(x.error) if x.error else {}) for x in done.reports]
        )
    else:
        _show(done)
    raise typer.Exit(max((x.error.exit_code for x in done.reports if x.error), default=0))


def _show(done: "Triaged") -> None:
    first, *others = done.reports
    if first.reply and not others:
        say(f"{first.reply.read_text('utf-8')}\nThe reply is {first.reply}")
        return
    rows = [
        [
            triage.case,
            "error" if triage.error else triage.status,
            triage.summary + f". Like {', '.join(triage.duplicates)}" * bool(triage.duplicates),
            textwrap.shorten(triage.title, 50, placeholder=" ..."),
        ]
        for triage in done.reports
    ]
    say_table([["case", "status", "answer", "title"], *rows])
    for error in filter(None, (triage.error for triage in done.reports)):
        print_error(error)
    say(f"\nEach reply is in its case's folder, and all are in {done.page}")
