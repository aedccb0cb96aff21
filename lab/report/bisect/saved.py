"""A bisect's report on disk, in all its forms, and the way back to it from its trial."""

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

_ENDINGS = (".md", ".html", ".json")


def save(report: BisectReport, trial: Trial, folder: Path) -> Path:
    """Returns the path of the Markdown."""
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
    for ending in _ENDINGS:
        (folder / f"report{ending}").unlink(missing_ok=True)


def read(path: Path) -> BisectReport | None:
    """The report in a `report.json`, or None if that is damaged."""
    with suppress(ValidationError):
        return TypeAdapter(BisectReport).validate_python(
            (state.read_json(path) or {}).get("report")
        )
    return None


def finished(home: Path, trial: Trial, variant: str) -> list[BisectReport]:
    """The bisects of the same files, arguments, variables and pins, newest first.

    An earlier lab did not record all of these, so its bisects are never among them.
    """
    hashes, reports = trial.case.hashes, []
    for path in sorted(home.glob("bisects/*/report.json"), key=lambda p: -p.stat().st_mtime):
        saved = state.read_json(path) or {}
        report = read(path) if saved.get("files") == hashes else None
        if report and report.variant == variant:
            reports += [report] * (saved.get("conditions") == _conditions(trial, report))
    return reports


def _conditions(trial: Trial, report: BisectReport) -> str:
    """A digest of all that a run depends on, but for its files, TVM and the pin that moved."""
    variant, axis = variant_of(trial.case, report.variant), canonicalize_name(report.axis)
    pins = variant.pins.overlaid(trial.pins)
    packages = sorted(spec for spec in pins.packages if package_name(spec) != axis)
    others = pins.model_dump(exclude={"tvm", "packages", axis})
    command = (variant.script, variant.test, variant.arguments, variant.env)
    return state.digest(command, packages, others, trial.device or variant.device)
