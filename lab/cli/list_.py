"""The `lab list` command, which lists the known cases with their last verdicts."""

from typing import Any

from lab.cli import options
from lab.cli.output import error_document, print_json, say_table
from lab.errors import InputError

_LISTED_FIELDS = {"format", "title", "report", "device", "fix", "confirmed"}
_HEADER = ("CASE", "TVM", "FIXED IN", "CONFIRMED", "LAST RUN", "TITLE")


def command(targets: options.Targets = None, as_json: options.Json = False) -> None:
    """List the cases: the bundled ones, those in ./cases, and those in LAB_CASES."""
    from lab.case.lookup import load_target
    from lab.cli.targets import targets_from
    from lab.settings import load_settings
    from lab.trial.record import last_verdict

    settings = load_settings()
    rows: list[dict[str, Any]] = []
    for path in targets_from(targets, not targets, settings):
        try:
            case = load_target(path)
        except InputError as error:  # One broken case must not hide the others.
            rows.append({**error_document(error), "case": path.name})
            continue
        spec, verdict = case.spec, last_verdict(settings, case)
        fields = spec.model_dump(mode="json", include=_LISTED_FIELDS)
        more = {"tvm": spec.pins.tvm, "variants": list(spec.variants), "last_verdict": verdict}
        rows.append({"case": case.name, **fields, **more, "path": str(case.path)})
    if as_json:
        print_json(rows)
    else:
        say_table([_HEADER, *map(_cells, rows)])


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    """Return the table cells for one case, or for the error from loading it."""
    if "error" in row:
        return row["case"], "", "", "broken", "", row["error"]["message"]
    fix, confirmed = row["fix"] or {}, row["confirmed"]
    return (
        row["case"],
        (row["tvm"] or "latest")[:12],
        fix.get("release") or (fix.get("commit") or "")[:12],
        confirmed["date"] if confirmed else "not yet confirmed",
        row["last_verdict"] or "",
        " ".join(row["title"].split()),
    )
