"""The report as Markdown, ready to paste into an issue."""

from lab.report.bisect.model import BisectReport
from lab.report.bisect.outline import Cell, Table, sections
from lab.report.markdown import block, code


def markdown(report: BisectReport) -> str:
    parts = [f"## {report.headline}", f"{code(report.case)}: {report.summary}"]
    # A reason can quote a script's message.
    parts += [block(text) for text in (report.reason, *report.notes) if text]
    for title, body in sections(report):
        parts += [f"### {title}", _table(body) if isinstance(body, Table) else block(body.text)]
    return "\n\n".join(parts) + "\n"


def _table(table: Table) -> str:
    rows = [table.head, ["---"] * len(table.head), *table.rows]
    return "\n".join(f"| {' | '.join(map(_cell, row))} |" for row in rows)


def _cell(cell: Cell) -> str:
    """Code is inert in Markdown: it makes no link, no markup and no mention."""
    if isinstance(cell, str):
        return cell
    span = code(cell.text).replace("|", "\\|")
    return f"[{span}]({cell.link})" if cell.link else span
