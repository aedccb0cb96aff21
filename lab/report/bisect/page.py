"""Render the report of a bisect as one self-contained HTML page with no JavaScript."""

from html import escape

from lab.report.bisect.markdown import opening, sections
from lab.report.bisect.model import BisectReport
from lab.report.bisect.picture import legend, pictures

_BAND_CAPTION = "The blue band is the range that remained after each step."
_STYLE = """
:root { color-scheme: light dark; --faint: light-dark(#59636e, #9198a1);
  --rule: light-dark(#d1d9e0, #3d444d); --panel: light-dark(#f6f8fa, #1c2128); }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h2 { font-size: 1.6rem; line-height: 1.25; margin-bottom: .3rem; }
h3 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
code, pre, .ref { font: 13px/1.5 ui-monospace, monospace; }
pre { background: var(--panel); padding: .7rem 1rem; border-radius: 6px;
  white-space: pre-wrap; overflow-wrap: anywhere; }
header pre { border-left: 4px solid #bf8700; }
.wide { overflow-x: auto; }
.wide > svg { min-width: 44rem; margin-top: .8rem; }
table { border-collapse: collapse; display: block; overflow-x: auto; }
th, td { text-align: left; vertical-align: baseline; padding: .25rem 1rem .25rem 0;
  border-bottom: 1px solid var(--rule); }
td:not(:has(code)) { white-space: nowrap; }
th, .faint, header p { color: var(--faint); font-weight: 500; }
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
    from markdown_it import MarkdownIt

    render = MarkdownIt("commonmark", {"html": False}).enable("table").render
    heading = f'<h3>The search</h3><p class="legend faint">{legend()}{_BAND_CAPTION}</p>'
    search = heading if report.lines else ""
    search += "".join(f'<div class="wide">{picture}</div>' for picture in pictures(report))
    return f"""\
<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(report.headline)}</title><style>{_STYLE}</style>
<header>{render(opening(report))}</header>{search}{render(sections(report))}</html>
"""
