"""Render a batch of triages as one self-contained HTML page with no JavaScript."""

from collections import Counter
from collections.abc import Sequence
from html import escape

from lab.report.html import document, render
from lab.report.triage.model import Triage
from lab.report.triage.reply import reply
from lab.text import counted, redact

_STYLE = """
body { max-width: 72rem; }
.reports td { white-space: normal; }
.reports td:nth-child(-n + 2) { white-space: nowrap; }
section { margin-top: 2rem; border-top: 1px solid var(--rule); overflow-wrap: anywhere; }
section td:not(:has(code)) { white-space: normal; }
.status { font-weight: 600; }
.present { color: #e5383b; } .fixed { color: #1f9d55; }
.needs-information { color: #bf8700; } .not-reproduced { color: var(--faint); }
"""


def page(triages: Sequence[Triage]) -> str:
    title = f"Triage of {counted(len(triages), 'report')}"
    counts = Counter(triage.status for triage in triages)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    head = "".join(f"<th>{x}</th>" for x in ("Status", "Case", "Report", "Answer", "Duplicates"))
    rows = "".join(_row(number, triage) for number, triage in enumerate(triages))
    sections = "".join(_section(number, triage) for number, triage in enumerate(triages))
    body = (
        f"<header><h2>{title}</h2><p>{tally}</p></header>"
        f'<table class="reports"><tr>{head}</tr>{rows}</table>{sections}'
    )
    return document(title, _STYLE, body)


def _row(number: int, triage: Triage) -> str:
    cells = (
        f'<span class="status {triage.status}">{triage.status}</span>',
        f'<a href="#report-{number}">{escape(triage.case)}</a>',
        escape(triage.title),
        escape(triage.summary),
        escape(", ".join(triage.duplicates)),
    )
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _section(number: int, triage: Triage) -> str:
    error = triage.error
    problem = error and redact(f"{error.message} {error.advice or ''}")
    body = f"<p>{escape(problem)}</p>" if problem else render(reply(triage))
    heading = escape(": ".join(filter(None, (triage.case, triage.title))))
    return f'<section id="report-{number}"><h3>{heading}</h3>{body}</section>'
