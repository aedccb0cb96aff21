"""Render the report of a bisect as one self-contained HTML page with no JavaScript."""

from lab.report.bisect.markdown import opening, sections
from lab.report.bisect.model import BisectReport
from lab.report.bisect.picture import legend, pictures
from lab.report.html import document, render

_BAND_CAPTION = "The blue band is the range that remained after each step."
_STYLE = """
header pre { border-left: 4px solid #bf8700; }
.wide { overflow-x: auto; }
.wide > svg { min-width: 44rem; margin-top: .8rem; }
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
    heading = f'<h3>The search</h3><p class="legend faint">{legend()}{_BAND_CAPTION}</p>'
    search = heading if report.lines else ""
    search += "".join(f'<div class="wide">{picture}</div>' for picture in pictures(report))
    body = f"<header>{render(opening(report))}</header>{search}{render(sections(report))}"
    return document(report.headline, _STYLE, body)
