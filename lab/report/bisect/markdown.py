"""The report as Markdown, ready to paste into an issue.

Whatever came from a script, a commit or the user stands in a code span or a block.
"""

from collections.abc import Iterator, Sequence

from lab.report.bisect.model import BisectReport, Point, Step, abbreviate, duration
from lab.report.markdown import block, code, table
from lab.text import listed

_MOST_ROWS = 40


def markdown(report: BisectReport) -> str:
    return f"{opening(report)}\n\n{sections(report)}\n"


def opening(report: BisectReport) -> str:
    # A reason can quote a script's message.
    notes = (block(text) for text in (report.reason, *report.notes) if text)
    return "\n\n".join([f"## {report.headline}", f"{code(report.case)}: {report.summary}", *notes])


def sections(report: BisectReport) -> str:
    return "\n\n".join(f"### {title}\n\n{body}" for title, body in _sections(report))


def _sections(report: BisectReport) -> Iterator[tuple[str, str]]:
    if report.output or report.failure:
        yield "The failure", block(report.output or report.failure)
    points = [("Before", report.before), ("After", report.after)]
    yield "Where it changed" if report.status == "found" else "Bounds", _points(points, report)
    if link := report.compare:
        yield "All that changed", table(["Compare"], [[f"[{code(link)}]({link})"]])
    if report.files:
        yield "Files changed", block(listed(report.files, _MOST_ROWS))
    if report.candidates:
        shown = [("", point) for point in report.candidates[:_MOST_ROWS]]
        cut = f", the first {_MOST_ROWS} shown" if len(report.candidates) > _MOST_ROWS else ""
        yield f"Candidates ({len(report.candidates)}{cut})", _points(shown, report)
    if rows := [list(map(code, (name, *pair))) for name, pair in report.differences.items()]:
        yield "What differs between the environments", table(["", "Before", "After"], rows)
    if same := [f"{name} {old}" for name, (old, new) in report.environments.items() if old == new]:
        yield "The same in both", block("\n".join(same))
    if report.deviations:
        yield "Deviations", block("\n".join(report.deviations))
    yield "Steps", _steps(report.steps)
    if report.hints:
        yield "Hints, which only ordered the steps", _steps(report.hints)
    names = ", ".join(map(code, report.needs_env))
    private = f"Set {names} first. No value of a private variable is in this report.\n\n"
    yield "To repeat it", private * bool(names) + block(report.command)


def _points(points: Sequence[tuple[str, Point]], report: BisectReport) -> str:
    def on_web(text: str, page: str) -> str:
        return f"[{code(text)}]({report.web}/{page})" if report.web else code(text)

    rows = [
        [
            name,
            code(point.version or ""),
            on_web(abbreviate(point.commit), f"commit/{point.commit}") if point.commit else "",
            code(point.subject or ""),
            code(point.author or ""),
            point.date or "",
            on_web(f"#{number}", f"pull/{number}") if (number := point.pull_request) else "",
        ]
        for name, point in points
    ]
    return _filled(["", "Version", "Commit", "Subject", "Author", "Date", "Pull request"], rows)


def _steps(steps: Sequence[Step]) -> str:
    rows = [
        [
            str(number),
            code(abbreviate(step.ref)),
            code(abbreviate(step.library or "")),
            step.verdict,
            f"{step.reproductions} of {step.runs}",
            ", ".join(filter(None, [step.build, step.way])),
            duration(step.seconds),
            code(step.detail),
        ]
        for number, step in enumerate(steps, 1)
    ]
    head = ["", "Ref", "On the library of", "Verdict", "Reproduced", "Build", "Time", "Detail"]
    return _filled(head, rows)


def _filled(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table without the columns that are empty throughout."""
    kept = [at for at in range(len(head)) if any(row[at] for row in rows)]
    return table([head[at] for at in kept], [[row[at] for at in kept] for row in rows])
