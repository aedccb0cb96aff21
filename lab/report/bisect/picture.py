"""Draw the search of a bisect as SVG, with history from left to right and one row per step."""

from collections.abc import Iterator, Sequence
from html import escape

from lab.report.bisect.model import BisectReport, Step, abbreviate
from lab.text import counted

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 900, 110, 630, 34, 24
# Verdicts differ in shape as well as in colour.
_SHAPES = {
    "passed": '<circle r="6"/>',
    "reproduced": '<path d="M0 -7.5 7.5 0 0 7.5 -7.5 0Z"/>',
    "failed": '<path d="M0 -7 7 6H-7Z"/>',
    "unbuildable": '<path d="M-5.5 -5.5h11v11h-11Z"/>',
}


def pictures(report: BisectReport) -> Iterator[str]:
    """Yield an SVG picture of the main range, and one of each merged branch that was searched."""
    for number, refs in enumerate(report.lines):
        size = counted(len(refs), "commit" if report.after.commit else "version")
        title = f"Inside the merge: {size}" if number else f"{size}, oldest on the left"
        yield _picture(refs, report, title)


def legend() -> str:
    icon = '<svg viewBox="-9 -9 18 18" width="16" height="16">'
    return " ".join(f"<span>{icon}{_mark(verdict)}</svg> {verdict}</span>" for verdict in _SHAPES)


def _picture(refs: Sequence[str], report: BisectReport, title: str) -> str:
    position = {ref: at for at, ref in enumerate(refs)}
    steps = [step for step in report.steps if step.ref in position]
    height = _TOP + _ROW * len(steps)

    def x(at: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * at / max(1, len(refs) - 1), 1)

    parts = [
        _text(_LEFT, 14, abbreviate(refs[0]), "ref faint"),
        _text((_LEFT + _RIGHT) / 2, 14, title, "middle faint"),
        _text(_RIGHT, 14, abbreviate(refs[-1]), "ref end faint"),
    ]
    verdict_before = "passed" if report.looking_for == "regression" else "reproduced"
    low, high = 0, len(refs) - 1
    for row, step in enumerate(steps):
        at, y = position[step.ref], _TOP + _ROW * row + _ROW / 2
        if step.verdict in ("passed", "reproduced") and low < at < high:
            low, high = (at, high) if step.verdict == verdict_before else (low, at)
        parts += [
            f'<path class="track" d="M{_LEFT} {y}H{_RIGHT}"/>',
            f'<path class="open" d="M{x(low)} {y}H{x(high)}"/>',
            f'<g transform="translate({x(at)} {y})">{_mark(step.verdict)}</g>',
            _text(0, y + 4, abbreviate(step.ref), "ref"),
            _text(_RIGHT + 22, y + 4, _caption(step), ""),
        ]
    opening = f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(title)}">'
    return f"{opening}{''.join(parts)}</svg>"


def _caption(step: Step) -> str:
    runs = counted(step.runs, "run") if step.runs > 1 else ""
    return " · ".join(filter(None, [step.verdict, step.build, runs]))


def _mark(verdict: str) -> str:
    return f'<g class="{verdict}">{_SHAPES[verdict]}</g>'


def _text(x: float, y: float, text: str, classes: str) -> str:
    return f'<text x="{x}" y="{y}" class="{classes}">{escape(text)}</text>'
