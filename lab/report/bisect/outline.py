"""The report's sections, once, for Markdown and HTML to spell out.

A plain `str` is lab's own words. Whatever came from a script, a commit or the user is `Code`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lab.report.bisect.model import BisectReport, Point, Step, abbreviate, duration
from lab.text import listed

_MOST_ROWS = 40


@dataclass(frozen=True)
class Code:
    text: str
    link: str | None = None


Cell = str | Code


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def sections(report: BisectReport) -> Iterator[tuple[str, Table | Code]]:
    """The title and the body of each."""
    if report.output or report.failure:
        yield "The failure", Code(report.output or report.failure)
    points = [("Before", report.before), ("After", report.after)]
    yield "Where it changed" if report.status == "found" else "Bounds", _points(points, report)
    if link := report.compare:
        yield "All that changed", Table(["Compare"], [[Code(link, link)]])
    if report.files:
        yield "Files changed", Code(listed(report.files, _MOST_ROWS))
    if report.candidates:
        shown = [("", point) for point in report.candidates[:_MOST_ROWS]]
        cut = f", the first {_MOST_ROWS} shown" if len(report.candidates) > _MOST_ROWS else ""
        yield f"Candidates ({len(report.candidates)}{cut})", _points(shown, report)
    if differences := report.differences:
        rows = [[Code(name), *map(Code, pair)] for name, pair in differences.items()]
        yield "What differs between the environments", Table(["", "Before", "After"], rows)
    if same := [f"{name} {old}" for name, (old, new) in report.environments.items() if old == new]:
        yield "The same in both", Code("\n".join(same))
    if report.deviations:
        yield "Deviations", Code("\n".join(report.deviations))
    yield "Steps", _steps(report.steps)
    if report.hints:
        yield "Hints, which only ordered the steps", _steps(report.hints)
    yield "To repeat it", Code(report.command)


def _points(points: Sequence[tuple[str, Point]], report: BisectReport) -> Table:
    def on_web(text: str, page: str) -> Code:
        return Code(text, report.web and f"{report.web}/{page}")

    rows = [
        [
            name,
            Code(point.version or ""),
            on_web(abbreviate(point.commit), f"commit/{point.commit}") if point.commit else "",
            Code(point.subject or ""),
            Code(point.author or ""),
            point.date or "",
            on_web(f"#{number}", f"pull/{number}") if (number := point.pull_request) else "",
        ]
        for name, point in points
    ]
    return _filled(["", "Version", "Commit", "Subject", "Author", "Date", "Pull request"], rows)


def _steps(steps: Sequence[Step]) -> Table:
    rows: list[list[Cell]] = [
        [
            str(number),
            Code(abbreviate(step.ref)),
            Code(abbreviate(step.library or "")),
            step.verdict,
            f"{step.reproductions} of {step.runs}",
            ", ".join(filter(None, [step.build, step.way])),
            duration(step.seconds),
            Code(step.detail),
        ]
        for number, step in enumerate(steps, 1)
    ]
    head = ["", "Ref", "On the library of", "Verdict", "Reproduced", "Build", "Time", "Detail"]
    return _filled(head, rows)


def _filled(head: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Table:
    """A table without the columns that are empty throughout."""
    kept = [at for at in range(len(head)) if any(row[at] not in ("", Code("")) for row in rows)]
    return Table([head[at] for at in kept], [[row[at] for at in kept] for row in rows])
