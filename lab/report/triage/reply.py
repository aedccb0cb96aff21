"""Render a triage as the reply that a maintainer would post, in GitHub's Markdown.

Text from the report, from a run or from a commit is always put in as code.
"""

import textwrap
from collections.abc import Iterator

from lab.outcome.excerpt import excerpt, matched_lines
from lab.report.bisect.model import Point
from lab.report.markdown import block, code, table
from lab.report.triage.model import NO_WHEEL, Triage, Version

_STATES = {
    "reproduced": "reproduced",
    "partly": "partly reproduced",
    "absent": "not reproduced",
    "unclear": "unclear",
    "fails": "fails in another way",
    "not run": "not run",
}
_MOST_LINES, _MOST_COMMITS, _LONGEST_LINE = 6, 3, 200


def reply(triage: Triage) -> str:
    parts = [f"**{triage.answer}.**", "\n".join(f"- {line}" for line in triage.missing)]
    if triage.versions:
        parts.append(table(["TVM", "Result"], list(map(_row, triage.versions))))
    parts += [*_failure(triage), *_commits(triage)]
    if triage.duplicates:
        parts.append(f"Fails in the same way as {', '.join(map(code, triage.duplicates))}.")
    parts += [" ".join(triage.notes), "To repeat this:", block(triage.command, "sh")]
    return "\n\n".join(filter(None, parts)) + "\n"


def _row(version: Version) -> list[str]:
    result = _STATES[version.state]
    if version.runs > 1 and version.state == "reproduced":
        result += f" in {version.reproductions} of {version.runs} runs"
    elif version.runs > 1:
        result += f" in {version.runs} runs"
    detail = textwrap.shorten(version.detail, _LONGEST_LINE, placeholder=" ...")
    if detail:  # Lab's own words are plain text. Any others may be the script's.
        is_own = version.state in ("partly", "unclear") or detail == NO_WHEEL
        result += f": {detail if is_own else code(detail)}"
    name = version.name if version.is_wheel else code(version.name)
    return [name + " (the report's)" * version.is_reporters, result]


def _failure(triage: Triage) -> Iterator[str]:
    """Yield the failure as it was seen, and what a version with other values printed for it."""
    seen = triage.seen_on
    if seen and seen.state == "reproduced" and seen.result and seen.result.outcome:
        result, outcome = seen.result, seen.result.outcome
        lines = matched_lines(result.signature, result.output())
        if outcome.kind == "ok" and len(lines) <= _MOST_LINES // 2:  # There is room for context.
            around = excerpt(result.signature, result.output(), _MOST_LINES).splitlines()
            lines = around if len(around) <= 2 * _MOST_LINES else lines
        if outcome.kind != "ok":
            message = (outcome.message or "").strip().splitlines()
            places = [x for x in outcome.frames if x.in_tvm and x.named and not x.is_plumbing]
            place = [f"  in {x.function} ({x.file})" for x in places[-1:]]
            lines = [outcome.headline, *filter(str.strip, message[1:3]), *lines, *place]
            lines = list(dict.fromkeys(lines))
        shown = [line[:_LONGEST_LINE] for line in lines[: 2 * _MOST_LINES]]
        yield f"On {seen.name}:" if shown else f"On {seen.name}, the script ends with no error."
        yield block("\n".join(shown)) if shown else ""
    compared = (x for x in triage.versions[::-1] if x.state not in ("reproduced", "fails"))
    if (other := next((x for x in compared if x.comparison), None)) and other.comparison:
        rows = [
            [
                code(x.reported[:_LONGEST_LINE]),
                code((x.seen or "")[:_LONGEST_LINE]) or "no such line",
            ]
            for x in other.comparison.lines[:_MOST_LINES]
        ]
        yield table(["In the report", f"On {other.name}"], rows) if rows else ""


def _commits(triage: Triage) -> Iterator[str]:
    def linked(point: Point) -> str:
        link = f"[{point.label}]({triage.web}/commit/{point.commit})"
        return f"{link if triage.web else code(point.label)} {code(point.subject or '')}"

    bisect = triage.bisect
    if bisect and bisect.status == "found":
        yield f"The {bisect.looking_for} is {linked(bisect.after)}. It and its parent were run."
    elif bisect and bisect.suspects and (first := bisect.suspects[0]).evidence != "ranked":
        yield (
            f"The {bisect.looking_for} is likely {linked(first.point)}. {first.detail} "
            "That is not proved on builds."
        )
    elif bisect and bisect.suspects:
        yield "These change code that the script runs. None is confirmed:"
        yield "\n".join(f"- {linked(x.point)}" for x in bisect.suspects[:_MOST_COMMITS])
    if triage.named_by:
        yield "Commits that name this issue:"
        yield "\n".join(f"- {linked(point)}" for point in triage.named_by[:_MOST_COMMITS])
