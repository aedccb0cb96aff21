"""Print the result of a bisect, or the estimate of `--dry-run`, on stdout."""

from pathlib import Path

from lab.bisect.folder import FailureGroup, FolderBisect
from lab.bisect.search.estimate import Estimate
from lab.cli.output import error_document, print_document, print_json, say, say_fields
from lab.report.bisect.model import BisectReport, Point, format_duration
from lab.text import counted, listed

_MOST_CANDIDATES = 12


def show_report(report: BisectReport, file: Path, as_json: bool) -> None:
    if as_json:
        print_json(_document(report, file))
        return
    is_commit = report.after.commit is not None
    suspects = [
        f"{_format_point(suspect.point)}: {suspect.evidence}"
        for suspect in report.suspects
        if report.status != "found"
    ]
    say(f"{report.headline}.")
    say_fields(
        ("reason", report.reason),
        ("before", _format_point(report.before) if is_commit else None),
        ("after", _format_point(report.after) if is_commit else None),
        ("suspects", "\n".join(suspects)),
        ("candidates", _format_candidates(report)),
        ("compare", report.compare),
        ("failure", report.failure),
        *(("note", note) for note in report.notes),
        *(("deviation", deviation) for deviation in report.deviations),
        ("search", report.summary),
        ("report", f"{file}\n{file.with_suffix('.html')}"),
    )


def _format_candidates(report: BisectReport) -> str:
    if report.suspects and len(report.candidates) > _MOST_CANDIDATES:
        return counted(len(report.candidates), "commit")
    return listed(list(map(_format_point, report.candidates)), _MOST_CANDIDATES)


def _document(report: BisectReport, file: Path) -> dict[str, object]:
    return {**report.to_json(), "report": file, "html": file.with_suffix(".html")}


def run_and_show_folder(folder: FolderBisect, as_json: bool) -> list[FailureGroup]:
    """Bisect a folder of cases, print the results, and return the groups that fail alike.

    Text is printed as each group's bisect finishes. JSON is printed once, at the end.
    """
    groups = []
    for group in folder.groups():
        groups.append(group)
        if not as_json:
            _show_group(group)
    passed = [item.name for item in folder.others if item.state == "passed"]
    untried = [item for item in folder.others if item.state != "passed"]
    if as_json:
        left = [{"case": it.name, "verdict": it.state, "reason": it.headline} for it in untried]
        print_document(groups=list(map(_group_document, groups)), passed=passed, untried=left)
        return groups
    for item in untried:
        say(f"{item.name} was not bisected ({item.state}): {item.headline}")
    if passed:
        say(f"{counted(len(passed), 'case')} passed at the bad end.")
    return groups


def _show_group(group: FailureGroup) -> None:
    report, (first, *rest) = group.report, group.cases
    if group.fails_at_both_ends:
        say(f"{first} fails at both ends.")
    else:
        say(f"{first}: {report.headline}." if report else f"{first}: {group.error}")
    say_fields(
        ("same for", ", ".join(rest)),
        ("cause", group.cause),
        ("after", _format_point(report.after) if report and report.after.commit else None),
        ("reason", report.reason if report else None),
        ("report", str(group.file or "")),
    )
    say()


def _group_document(group: FailureGroup) -> dict[str, object]:
    return {
        "cause": group.cause,
        "cases": list(group.cases),
        "status": group.status,
        "fails_at_both_ends": group.fails_at_both_ends,
        "bisect": group.report and group.file and _document(group.report, group.file),
        **(error_document(group.error) if group.error else {}),
    }


def _format_point(point: Point) -> str:
    """Return a version's label, followed for a commit by its subject, author and date."""
    if not point.commit:
        return point.label
    return f"{point.label} {point.subject} ({point.author}, {point.date})"


def show_estimate(expected: Estimate, as_json: bool) -> None:
    """Print the number of runs and builds, and the time, that a bisect is expected to take."""
    if as_json:
        print_document(
            status="dry-run", **{name: round(x, 1) for name, x in vars(expected).items()}
        )
        return
    builds = f"{counted(round(expected.builds), 'build')} (up to {expected.most_builds})"
    say(
        f"{counted(expected.candidates, 'candidate')}. Expect about {expected.runs:.0f} runs and "
        f"{builds if expected.unbuilt else 'no build'}, in {format_duration(expected.seconds)}."
    )
    if expected.likely_seconds < expected.seconds:
        likely = format_duration(expected.likely_seconds)
        say(f"That includes the proof. A likely commit takes {likely}.")
    if expected.suspect_seconds:
        say(
            "If the cause is in Python and a wheel or a build is near, the likely commit takes "
            f"{format_duration(expected.suspect_seconds)}, and its proof "
            f"{format_duration(expected.suspect_proved_seconds)}."
        )
    say("It takes longer if the failure is flaky or some versions fail in other ways.")
