"""The report as one HTML page that needs no other file and runs no script."""

from html import escape

from lab.report.bisect.model import BisectReport
from lab.report.bisect.outline import Cell, Table, sections
from lab.report.bisect.picture import legend, pictures
from lab.text import plain, redact

_STYLE = """
:root { color-scheme: light dark; --faint: light-dark(#59636e, #9198a1);
  --rule: light-dark(#d1d9e0, #3d444d); --panel: light-dark(#f6f8fa, #1c2128); }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; line-height: 1.25; margin-bottom: .3rem; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
code, pre, .ref { font: 13px/1.5 ui-monospace, monospace; }
pre, .note { background: var(--panel); padding: .7rem 1rem; border-radius: 6px;
  white-space: pre-wrap; overflow-wrap: anywhere; }
.note { border-left: 4px solid #bf8700; }
.wide { overflow-x: auto; }
.wide > svg { min-width: 44rem; margin-top: .8rem; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: baseline; padding: .25rem 1rem .25rem 0;
  border-bottom: 1px solid var(--rule); }
td:not(:has(code)) { white-space: nowrap; }
th, .faint { color: var(--faint); font-weight: 500; }
.legend span { margin-right: 1rem; white-space: nowrap; }
.legend svg { vertical-align: -3px; }
text { fill: currentColor; font-size: 13px; }
.middle { text-anchor: middle; } .end { text-anchor: end; }
.track { stroke: var(--rule); }
.open { stroke: #54aeff66; stroke-width: 14; }
.passed { fill: #1f9d55; } .reproduced { fill: #e5383b; }
.failed { fill: #d99a00; } .unbuildable { fill: #818b98; }
"""


def page(report: BisectReport) -> str:
    body = [
        f"<h1>{_text(report.headline)}</h1>",
        f'<p class="faint"><code>{_text(report.case)}</code>: {_text(report.summary)}</p>',
        *(f'<p class="note">{_text(text)}</p>' for text in (report.reason, *report.notes) if text),
    ]
    if report.lines:
        body += [
            "<h2>The search</h2>",
            f'<p class="legend faint">{legend()}The band is what was left after each step.</p>',
            *(f'<div class="wide">{picture}</div>' for picture in pictures(report)),
        ]
    for title, content in sections(report):
        body += [
            f"<h2>{_text(title)}</h2>",
            _table(content) if isinstance(content, Table) else f"<pre>{_text(content.text)}</pre>",
        ]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<meta http-equiv="Content-Security-Policy"',
            " content=\"default-src 'none'; style-src 'unsafe-inline'\">",
            f"<title>{_text(report.headline)}</title><style>{_STYLE}</style>",
            *body,
            "</html>\n",
        ]
    )


def _table(table: Table) -> str:
    head = "".join(f"<th>{_text(name)}</th>" for name in table.head)
    rows = ("".join(f"<td>{_cell(cell)}</td>" for cell in row) for row in table.rows)
    lines = "\n".join(f"<tr>{row}</tr>" for row in (head, *rows))
    return f'<div class="wide"><table>{lines}</table></div>'


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return _text(cell)
    code = f"<code>{_text(cell.text)}</code>"
    return f'<a href="{escape(cell.link)}">{code}</a>' if cell.link else code


def _text(text: str) -> str:
    return escape(plain(redact(text)))
