"""Finds the TVM commits whose source matches the files, lines and code in a report's traceback."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from lab.history.commits import read_blobs, read_log
from lab.history.git import Git
from lab.intake.facts.frames import PastedFrame, failed_checks, python_frames
from lab.intake.report import Line, Report
from lab.intake.text.lines import LONG_LINE, indent_of
from lab.project import lines as history
from lab.project.repository import Repository

# Compilers differ on which line of a multi-line macro call they report, so a failed check is looked
# for in this many lines.
_MACRO_LINES = 4
_BLOBS_AT_ONCE = 100


@dataclass(frozen=True)
class Span:
    """A range of consecutive TVM commits whose source matches a report's traceback.

    The range includes both `first` and `last`. `commits` is its length, and `frames` is the number
    of traceback frames that were compared.
    """

    first: str
    last: str
    first_date: datetime.date
    last_date: datetime.date
    commits: int
    frames: int
    earlier: int  # how many older commits, outside this range, also match

    def __str__(self) -> str:
        ends = f"{self.first[:10]} ({self.first_date}) to {self.last[:10]} ({self.last_date})"
        more = f", and {self.earlier} earlier ones" if self.earlier else ""
        return f"{self.commits} commit{'s' * (self.commits > 1)} from {ends}{more}"


def traceback_of(report: Report) -> list[PastedFrame]:
    """Return the distinct traceback frames in TVM's files that the reporter pasted.

    The reporter's replies are used only if the opening post has no such frames, because a reply may
    show a different traceback.
    """
    for reply in (False, True):
        blocks = [x for x in report.blocks if x.reply == reply and not x.by_another]
        lines = [Line(x.number, x.text[:LONG_LINE].strip()) for b in blocks for x in b.lines]
        lines = [line for line in lines if line.text]
        frames = [frame for frame in (*python_frames(lines), *failed_checks(lines)) if frame.path]
        if frames:
            return list({(x.path, x.number): x for x in frames}.values())
    return []


def find_span(
    repository: Repository,
    frames: list[PastedFrame],
    names: list[str],
    day: datetime.date | None,
    uses_relax: bool,
) -> Span | None:
    """Return the newest range of commits whose source matches `frames`, or None if none does.

    `names` are versions or branches to search in order, and the first with a match is used. If it
    is empty, all of TVM's history is searched. Commits after `day` are ignored.
    """
    for days in _histories(repository, names, uses_relax):
        days = {commit: when for commit, when in days.items() if day is None or when <= day}
        if days and (matching := _matching_commits(repository.mirror.git, list(days), frames)):
            up_to = list(days)[: list(days).index(matching[-1]) + 1]
            consecutive = list(takewhile(set(matching).__contains__, reversed(up_to)))
            dates = days[consecutive[-1]], days[consecutive[0]]
            return Span(
                consecutive[-1],
                consecutive[0],
                *dates,
                len(consecutive),
                len(frames),
                len(matching) - len(consecutive),
            )
    return None


def _histories(
    repository: Repository, names: list[str], uses_relax: bool
) -> Iterator[history.Line]:
    """Yield the commit sequences to search for a traceback, the likeliest first."""
    for on_unity in (uses_relax, not uses_relax):
        if names:
            yield from (repository.span(name, on_unity) for name in names)
        else:
            # Main's history bypasses the months in which `unity` was a separate branch.
            yield repository.lines.unity if on_unity else repository.lines.main


def _matching_commits(git: Git, commits: list[str], frames: list[PastedFrame]) -> list[str]:
    """Return the commits, out of the consecutive `commits`, whose source matches `frames`.

    If no commit matches every frame, the C++ frames are ignored and the Python frames decide. Each
    version of a file is read only once.
    """
    by_path: dict[str, list[PastedFrame]] = {}
    for frame in frames:
        by_path.setdefault(frame.path or "", []).append(frame)
    log = read_log(git, ["--first-parent", f"{commits[0]}..{commits[-1]}"], by_path)
    changed = {commit.hash: {after.path for _, after in diff} for commit, diff in log}
    changed[commits[0]] = set(by_path)
    versions = [(x, path) for x in commits for path in changed.get(x, ())]
    matches: dict[tuple[str, str], bool] = {}
    for start in range(0, len(versions), _BLOBS_AT_ONCE):
        batch = versions[start : start + _BLOBS_AT_ONCE]
        texts = read_blobs(git, [f"{commit}:{path}" for commit, path in batch])
        for commit, path in batch:
            source = texts.get(f"{commit}:{path}", "").split("\n")
            matches[commit, path] = all(_frame_matches(frame, source) for frame in by_path[path])
    mismatched_paths: set[str] = set()
    python_matches, full_matches = [], []
    for commit in commits:
        for path in changed.get(commit, ()):
            mismatched_paths.discard(path) if matches[commit, path] else mismatched_paths.add(path)
        if not mismatched_paths:
            full_matches.append(commit)
        if not any(path.endswith(".py") for path in mismatched_paths):
            python_matches.append(commit)
    # People pull without rebuilding, so their library may be older than their Python code.
    return full_matches or (python_matches if any(path.endswith(".py") for path in by_path) else [])


def _frame_matches(frame: PastedFrame, source: list[str]) -> bool:
    """Return whether a traceback frame agrees with `source`, the lines of the file it names."""
    if frame.number > len(source):
        return False
    if not frame.function:
        around = " ".join(source[max(frame.number - _MACRO_LINES, 0) : frame.number])
        return "CHECK" in around and frame.source in around
    shown = [(frame.number, frame.source), *frame.context]
    # Email may have wrapped the line, so only its start has to match.
    return _is_in_function(frame, source) and all(
        0 < number <= len(source)
        and _without_whitespace(source[number - 1]).startswith(_without_whitespace(text))
        for number, text in shown
        if text
    )


def _is_in_function(frame: PastedFrame, source: list[str]) -> bool:
    """Return whether the frame's line in `source` is inside the function that the frame names."""
    if not source[frame.number - 1].strip():
        return False
    if not frame.function.isidentifier():
        return True
    depth = indent_of(source[frame.number - 1]) + 1
    for text in source[frame.number - 1 :: -1]:
        if (header := re.match(r"\s*(?:def|class) (\w+)", text)) and indent_of(text) < depth:
            if header[1] == frame.function:
                return True
            depth = indent_of(text)
    return False


def _without_whitespace(text: str) -> str:
    return "".join(text.split())
