"""A finished bisect's report on disk, in all its forms, and the way back to it from its case."""

from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from lab import state
from lab.case.model import Case
from lab.report.bisect.markdown import markdown
from lab.report.bisect.model import BisectReport
from lab.report.bisect.page import page
from lab.text import redact


def save(report: BisectReport, case: Case, folder: Path) -> Path:
    """Returns the path of the Markdown."""
    file = folder / "report.md"
    state.write_atomic(file, markdown(report))
    state.write_atomic(file.with_suffix(".html"), page(report))
    whole = TypeAdapter(BisectReport).dump_python(report, mode="json")
    whole["command"] = redact(report.command)
    state.write_json(file.with_suffix(".json"), {"files": case.hashes, "report": whole})
    return file


def finished(home: Path, case: Case, variant: str | None = None) -> list[BisectReport]:
    """The bisects of a case whose files were as they are now, newest first."""
    hashes, reports = case.hashes, []
    for path in sorted(home.glob("bisects/*/report.json"), key=lambda p: -p.stat().st_mtime):
        if (saved := state.read_json(path)) and saved.get("files") == hashes:
            with suppress(ValidationError):
                reports.append(TypeAdapter(BisectReport).validate_python(saved.get("report")))
    return [report for report in reports if variant in (None, report.variant)]
