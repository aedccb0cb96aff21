"""Triage a batch of reports, and write a case and a reply for each."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from lab import progress, state
from lab.case.load import load_case
from lab.errors import InputError, LabError, as_lab_error
from lab.intake.draft import Draft
from lab.intake.importer import import_report
from lab.intake.remote import Sites
from lab.intake.report import REPORT_FILE
from lab.outcome.model import Outcome
from lab.project.modules import explain_missing
from lab.python_source import decode_script, syntax_error
from lab.report.markdown import code
from lab.report.triage.model import Triage
from lab.report.triage.page import page
from lab.report.triage.reply import reply
from lab.settings import Settings, load_settings
from lab.text import redact
from lab.triage.duplicates import add_duplicates
from lab.triage.history import History
from lab.triage.versions import VersionRuns

# A report of a hang would otherwise take ten minutes on each release.
DEFAULT_SECONDS = 60.0
_REPORT_SUFFIXES = ("", ".md", ".markdown", ".txt", ".eml", ".ipynb")


@dataclass(frozen=True)
class Triaged:
    """The findings on each report, the most urgent first, and the page that shows them."""

    reports: list[Triage]
    page: Path


def triage_reports(
    sources: Sequence[str | Path],
    settings: Settings | None = None,
    output: str | Path = "triage",
    build: bool = False,
    sites: Sites | None = None,
) -> Triaged:
    """Import and run each report, and write its case and its reply in a new folder under `output`.

    A source is anything that `import_report` takes, or a folder of files. With `build`, lab also
    compiles the report's own TVM, and proves a bisect. One report's error does not stop the others.
    """
    settings, output = settings or load_settings(), Path(output)
    flags = ["--build"] * build + ["--timeout", f"{settings.timeout or 0:g}"] * bool(
        settings.timeout
    )
    settings = replace(settings, timeout=settings.timeout or DEFAULT_SECONDS)
    reports = list(dict.fromkeys(x for source in sources for x in _reports_in(str(source))))
    history, triages = History(settings, build), []
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make {output}: {error.strerror}.", "Give another --output."
        ) from None
    for number, source in enumerate(reports, 1):
        progress.notice(f"Report {number} of {len(reports)}: {redact(source)}")
        triages.append(triage := Triage(redact(source)))
        try:
            draft = _import(triage, source, output, settings, sites, flags)
            _examine(triage, draft, settings, history)
        except (LabError, OSError) as error:
            triage.error = as_lab_error(error)
        _write_reply(triage)  # now, so that it is kept if the batch is interrupted
    add_duplicates(triages, settings)
    for triage in triages:
        _write_reply(triage)
    triages.sort(key=lambda triage: triage.urgency)
    state.write_atomic(path := _unused(output / "index.html"), page(triages))
    return Triaged(triages, path)


def _reports_in(source: str) -> list[str]:
    if not os.path.isdir(source):
        return [source]
    files = (x for x in sorted(Path(source).iterdir()) if x.is_file() and x.name[0] != ".")
    if found := [str(file) for file in files if file.suffix.lower() in _REPORT_SUFFIXES]:
        return found
    raise InputError(
        f"{source} holds no report.",
        f"A report is a file such as {', '.join(_REPORT_SUFFIXES[1:])}.",
    )


def _unused(path: Path) -> Path:
    """Return `path`, with a number added if it exists, since lab overwrites nothing."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(x for x in numbered if not os.path.lexists(x)) if os.path.lexists(path) else path


def _import(
    triage: Triage,
    source: str,
    output: Path,
    settings: Settings,
    sites: Sites | None,
    flags: list[str],
) -> Draft:
    with tempfile.TemporaryDirectory(prefix=".", dir=output) as scratch:
        imported = import_report(source, settings, sites, output=Path(scratch, "case"))
        folder = triage.folder = imported.folder.rename(_unused(output / imported.name))
    draft = imported.draft
    triage.case, triage.title = folder.name, draft.title.value
    triage.url = draft.url.value if draft.url else None
    given = str(folder / REPORT_FILE) if source == "-" else source
    # The reply is public, and an absolute path would name the user's folders.
    given = os.path.relpath(given) if os.path.exists(given) else redact(given)
    triage.command = shlex.join(["lab", "triage", given, *flags])
    return draft


def _examine(triage: Triage, draft: Draft, settings: Settings, history: History) -> None:
    assert triage.folder
    triage.missing = list(_lacks_before_running(triage.folder, draft))
    if not triage.missing:
        VersionRuns(triage.folder, draft.reported, settings, history.may_build).fill(triage)
    if triage.versions and triage.status == "needs-information":
        triage.missing = list(dict.fromkeys(_lacks_after_running(triage, draft)))
    triage.notes += _notes(triage, draft, settings)
    history.fill(triage)


def _lacks_before_running(folder: Path, draft: Draft) -> Iterator[str]:
    case = load_case(folder)
    script = decode_script(case.read(case.spec.script), case.spec.script)
    if "script" in draft.missing:
        yield "A script that shows the failure. None was found in the report."
    elif error := syntax_error(script):
        line = code((error.text or "")[:100])
        yield f"The whole script. It does not compile at {line}: {code(error.msg)}."
    for need in draft.needs:
        yield f"The file {code(need.value.file)}, which the script reads."


def _lacks_after_running(triage: Triage, draft: Draft) -> Iterator[str]:
    """Yield what would settle the report, judging by its run on the latest release."""
    latest = next(version for version in triage.versions if version.ref == triage.latest)
    result = latest.result
    outcome = result.outcome if result else None
    if result and outcome and latest.state == "fails":
        if explain_missing(outcome, result.tvm_date):
            yield f"A script for TVM {latest.name}. This one uses a module that has been removed."
        elif outcome.missing_file:
            yield f"The file {code(outcome.missing_file)}, which the script reads."
        elif outcome.network:
            yield "The files that the script downloads, since it is run with no network."
        elif outcome.type == "NameError":
            yield "The whole script. It uses a name that it does not define."
        elif outcome.type == "ModuleNotFoundError":
            yield "The module that the script imports, or the package that provides it."
        elif _has_error_in_place_of_crash(draft, outcome):
            yield (
                f"Whether the error that {latest.name} raises is the right behaviour. The script "
                "ends with that, and does not crash or hang."
            )
        elif draft.signature or triage.seen_on or draft.reported.output:
            yield f"A script that gets as far as the reported failure on TVM {latest.name}."
        else:
            yield "The failure as it was printed. The one below is not quoted in the report."
    elif latest.state == "unclear":
        yield "The script's output, and what it should be, or a check in the script that fails."
    elif draft.device and result and result.verdict == "skipped":
        yield "A run on a GPU. The script needs one, and none was available."
    else:
        yield f"A way to run the script on TVM {latest.name}. The table says what stopped it."


def _has_error_in_place_of_crash(draft: Draft, outcome: Outcome) -> bool:
    was_fatal = draft.signature and draft.signature.value.kind in ("signal", "timeout", "oom")
    is_tvms = outcome.kind == "exception" and any(frame.in_tvm for frame in outcome.frames)
    return bool(was_fatal and is_tvms)


def _notes(triage: Triage, draft: Draft, settings: Settings) -> Iterator[str]:
    """Yield what a reader must know in order not to take the table for more than it is."""
    for found in draft.deviations:
        if found.value.pin == "tvm":
            yield f"The report's version was set aside: {code(found.value.reason)}"
    results = [x.result for x in triage.versions if x.result and x.result.outcome]
    if results:
        day = "the report's date" if "date" in draft.pins else "each release's date"
        device = "a GPU" if draft.device else "the CPU"
        yield f"The script ran on Linux x86-64, on {device}, with unpinned packages as of {day}."
    if any(x.outcome and x.outcome.kind == "timeout" for x in results):
        yield f"A run was stopped after {settings.timeout:g} seconds."


def _write_reply(triage: Triage) -> None:
    if triage.reply:
        state.write_atomic(triage.reply, reply(triage))
