"""The `lab import` command, which makes a case from a bug report."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_document, say, say_fields, say_marked

if TYPE_CHECKING:
    from lab.intake.importer import Imported
    from lab.intake.report import Found

Report = Annotated[
    str,
    typer.Argument(
        metavar="REPORT",
        help="The bug report: a file, - for standard input, a GitHub issue's number or URL, "
        "or the URL of a topic on the TVM forum.",
    ),
]
Attach = Annotated[
    list[Path] | None,
    option(
        "--attach PATH",
        "Add a file, a folder, or the contents of a zip or tar file to the case. Repeatable.",
    ),
]
Output = Annotated[
    Path | None, option("--output -o DIR", "The case folder to create.  [default: cases/NAME]")
]


def command(
    report: Report,
    attach: Attach = None,
    output: Output = None,
    repo: options.Repo = None,
    offline: options.Offline = None,
    as_json: options.Json = False,
) -> None:
    """Create a case from a bug report, by extracting its script, versions and failure."""
    from lab.intake.importer import import_report
    from lab.intake.remote import Sites
    from lab.settings import load_settings

    settings = load_settings(repo=repo, offline=offline)
    imported = import_report(report, settings, Sites(), attach or (), output)
    if as_json:
        print_document(path=imported.folder, **imported.draft.as_json(), attachments=imported.files)
    else:
        _show(imported)


def _show(imported: "Imported") -> None:
    from lab.outcome.describe import describe

    draft = imported.draft
    say(f"Imported {imported.folder}: {draft.title.value}")
    signature = draft.signature
    say_fields(
        *((name, _with_origin(found, found.value)) for name, found in draft.pins.items()),
        ("span", _with_origin(draft.span, str(draft.span.value)) if draft.span else None),
        ("packages", "\n".join(_with_origin(x, x.value) for x in draft.packages.values())),
        ("device", _with_origin(draft.device, draft.device.value) if draft.device else None),
        ("signature", describe(signature.value) + _from_line(signature) if signature else None),
        ("attached", ", ".join(imported.files[:10]) + ", ..." * (len(imported.files) > 10)),
        ("script", "\n".join(draft.repairs)),
        *(("deviation", _with_origin(found, str(found.value))) for found in draft.deviations),
        *(("not found", f"{what}. {how}") for what, how in draft.missing.items()),
    )
    for warning in draft.warnings:
        say_marked("warning:", warning)
    say(f"Next: lab run {shlex.quote(str(imported.folder))}")


def _with_origin(found: "Found[Any]", text: str) -> str:
    """Return `text` with the report line that the value came from, and any doubt about it."""
    return text + _from_line(found) + (f", a guess: {found.doubt}" if found.doubt else "")


def _from_line(found: "Found[Any]") -> str:
    return f"  from line {found.line.number}" if found.line else ""
