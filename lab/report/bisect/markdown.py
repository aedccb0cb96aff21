"""Render the report of a bisect as Markdown that is ready to paste into an issue.

All text from a script, a commit or the user is put in a code span or a code block, so that it
cannot be interpreted as markup.
"""

from collections.abc import Iterator, Sequence

from lab.report.bisect.model import BisectReport, Point, Step, abbreviate, format_duration
from lab.report.markdown import block, code, table
from lab.text import listed

_MAX_ROWS = 40


def markdown(report: BisectReport) -> str:
    return f"{opening(report)}\n\n{sections(report)}\n"


def opening(report: BisectReport) -> str:
    # The reason and the notes go in code blocks, because they can quote a script's error message.
    notes = (block(text) for text in (report.reason, *report.notes) if text)
    return "\n\n".join([f"## {report.headline}", f"{code(report.case)}: {report.summary}", *notes])


def sections(report: BisectReport) -> str:
    return "\n\n".join(f"### {title}\n\n{body}" for title, body in _sections(report))


def _sections(report: BisectReport) -> Iterator[tuple[str, str]]:
    if report.output or report.failure:
        yield "The failure", block(report.output or report.failure)
    if report.suspects and report.status != "found":
        suspects = [(suspect.evidence, suspect.point) for suspect in report.suspects]
        details = [f"{suspect.point.label}: {suspect.detail}" for suspect in report.suspects]
        body = _points_table(suspects, report) + "\n\n" + block("\n".join(details))
        yield "Suspects, likeliest first, and not proved", body
    points = [("Before", report.before), ("After", report.after)]
    yield (
        "Where it changed" if report.status == "found" else "Bounds",
        _points_table(points, report),
    )
    if link := report.compare:
        yield "All that changed", table(["Compare"], [[f"[{code(link)}]({link})"]])
    if report.files:
        yield "Files changed", block(listed(report.files, _MAX_ROWS))
    if report.candidates:
        shown = [("", point) for point in report.candidates[:_MAX_ROWS]]
        cut = f", the first {_MAX_ROWS} shown" if len(report.candidates) > _MAX_ROWS else ""
        yield f"Candidates ({len(report.candidates)}{cut})", _points_table(shown, report)
    if rows := [list(map(code, (name, *pair))) for name, pair in report.differences.items()]:
        yield "What differs between the environments", table(["", "Before", "After"], rows)
    if same := [f"{name} {old}" for name, (old, new) in report.environments.items() if old == new]:
        yield "The same in both", block("\n".join(same))
    if report.deviations:
        yield "Deviations", block("\n".join(report.deviations))
    if report.steps:
        yield "Steps", _steps_table(report.steps)
    if report.hints:
        yield "Hints, used only to choose the next step", _steps_table(report.hints)
    names = ", ".join(map(code, report.needs_env))
    private = f"Set {names} first. No value of a private variable is in this report.\n\n"
    yield "To repeat it", private * bool(names) + block(report.command)


def _points_table(points: Sequence[tuple[str, Point]], report: BisectReport) -> str:
    def link_to(text: str, page: str) -> str:
        return f"[{code(text)}]({report.web}/{page})" if report.web else code(text)

    rows = [
        [
            name,
            code(point.version or ""),
            link_to(abbreviate(point.commit), f"commit/{point.commit}") if point.commit else "",
            code(point.subject or ""),
            code(point.author or ""),
            point.date or "",
            link_to(f"#{number}", f"pull/{number}") if (number := point.pull_request) else "",
        ]
        for name, point in points
    ]
    return _compact_table(
        ["", "Version", "Commit", "Subject", "Author", "Date", "Pull request"], rows
    )


def _steps_table(steps: Sequence[Step]) -> str:
    rows = [
        [
            str(number),
            code(abbreviate(step.ref)),
            code(abbreviate(step.library or "")),
            step.verdict,
            f"{step.reproductions} of {step.runs}",
            ", ".join(filter(None, [step.build, step.way])),
            format_duration(step.seconds),
            code(step.detail),
        ]
        for number, step in enumerate(steps, 1)
    ]
    head = ["", "Ref", "On the library of", "Verdict", "Reproduced", "Build", "Time", "Detail"]
    return _compact_table(head, rows)


def _compact_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a Markdown table that omits the columns that are empty in every row."""
    kept = [at for at in range(len(head)) if any(row[at] for row in rows)]
    return table([head[at] for at in kept], [[row[at] for at in kept] for row in rows])
