"""Save the report of a bisect in all its formats, and find the saved reports that match a trial."""

from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name
from pydantic import TypeAdapter, ValidationError

from lab import state
from lab.case.model import package_name
from lab.case.variants import variant_of
from lab.report.bisect.markdown import markdown
from lab.report.bisect.model import BisectReport
from lab.report.bisect.page import page
from lab.trial import Trial

_SUFFIXES = (".md", ".html", ".json")


def save(report: BisectReport, trial: Trial, folder: Path) -> Path:
    """Write the report to `folder` as Markdown, HTML and JSON, and return the Markdown's path."""
    file = folder / "report.md"
    state.write_atomic(file, markdown(report))
    state.write_atomic(file.with_suffix(".html"), page(report))
    document = {
        "files": trial.case.hashes,
        "conditions": _conditions(trial, report),
        "report": TypeAdapter(BisectReport).dump_python(report, mode="json"),
    }
    state.write_json(file.with_suffix(".json"), document)
    return file


def remove(folder: Path) -> None:
    for suffix in _SUFFIXES:
        (folder / f"report{suffix}").unlink(missing_ok=True)


def read(path: Path) -> BisectReport | None:
    """Load the report from a `report.json` file, or return None if the file is damaged."""
    with suppress(ValidationError):
        return TypeAdapter(BisectReport).validate_python(
            (state.read_json(path) or {}).get("report")
        )
    return None


def find_matching_reports(home: Path, trial: Trial, variant: str) -> list[BisectReport]:
    """Return the reports of finished bisects that match the trial and variant, newest first.

    A bisect matches if it used the same files, arguments, environment variables and pins. Older lab
    releases did not record all of these, so their bisects never match.
    """
    hashes, reports = trial.case.hashes, []
    for path in sorted(home.glob("bisects/*/report.json"), key=lambda p: -p.stat().st_mtime):
        saved = state.read_json(path) or {}
        report = read(path) if saved.get("files") == hashes else None
        if report and report.variant == variant:
            reports += [report] * (saved.get("conditions") == _conditions(trial, report))
    return reports


def _conditions(trial: Trial, report: BisectReport) -> str:
    """Return a hash of what a run depends on, except its files, TVM and the bisected pin."""
    variant, axis = variant_of(trial.case, report.variant), canonicalize_name(report.axis)
    pins = variant.pins.overlaid(trial.pins)
    packages = sorted(spec for spec in pins.packages if package_name(spec) != axis)
    others = pins.model_dump(exclude={"tvm", "packages", axis})
    command = (variant.script, variant.test, variant.arguments, variant.env)
    patch = trial.patch and trial.patch.hash
    return state.digest(command, packages, others, trial.device or variant.device, patch)
