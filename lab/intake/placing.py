"""Places a report among TVM's commits by the files, lines and source text of its traceback."""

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

# Compilers differ on which line of a macro's call they report.
_MACRO_LINES = 4
_BLOBS_AT_ONCE = 100


@dataclass(frozen=True)
class Span:
    """Consecutive commits that a traceback fits. `first` and `last` are both among them."""

    first: str
    last: str
    first_date: datetime.date
    last_date: datetime.date
    commits: int
    frames: int
    earlier: int  # how many commits before these fit too

    def __str__(self) -> str:
        ends = f"{self.first[:10]} ({self.first_date}) to {self.last[:10]} ({self.last_date})"
        more = f", and {self.earlier} earlier ones" if self.earlier else ""
        return f"{self.commits} commit{'s' * (self.commits > 1)} from {ends}{more}"


def traceback_of(report: Report) -> list[PastedFrame]:
    """The frames in TVM of the reporter's first post that has any. Later ones may be of another."""
    for reply in (False, True):
        blocks = [x for x in report.blocks if x.reply == reply and not x.by_another]
        lines = [Line(x.number, x.text[:LONG_LINE].strip()) for b in blocks for x in b.lines]
        lines = [line for line in lines if line.text]
        frames = [frame for frame in (*python_frames(lines), *failed_checks(lines)) if frame.path]
        if frames:
            return list({(x.path, x.number): x for x in frames}.values())
    return []


def place(
    repository: Repository,
    frames: list[PastedFrame],
    names: list[str],
    day: datetime.date | None,
    uses_relax: bool,
) -> Span | None:
    """The newest span that fits, within the first of the refs `names` that has one."""
    for line in _lines(repository, names, uses_relax):
        line = {commit: when for commit, when in line.items() if day is None or when <= day}
        if line and (fitting := _fitting(repository.mirror.git, list(line), frames)):
            up_to = list(line)[: list(line).index(fitting[-1]) + 1]
            run = list(takewhile(set(fitting).__contains__, reversed(up_to)))
            dates = line[run[-1]], line[run[0]]
            return Span(run[-1], run[0], *dates, len(run), len(frames), len(fitting) - len(run))
    return None


def _lines(repository: Repository, names: list[str], uses_relax: bool) -> Iterator[history.Line]:
    for on_unity in (uses_relax, not uses_relax):
        if names:
            yield from (repository.span(name, on_unity) for name in names)
        else:
            # Main's line goes around the months of `unity`.
            yield repository.lines.unity if on_unity else repository.lines.main


def _fitting(git: Git, commits: list[str], frames: list[PastedFrame]) -> list[str]:
    """Those of the consecutive `commits` that fit. Each version of a file is read once."""
    by_path: dict[str, list[PastedFrame]] = {}
    for frame in frames:
        by_path.setdefault(frame.path or "", []).append(frame)
    log = read_log(git, ["--first-parent", f"{commits[0]}..{commits[-1]}"], by_path)
    changed = {commit.hash: {after.path for _, after in diff} for commit, diff in log}
    changed[commits[0]] = set(by_path)
    versions = [(x, path) for x in commits for path in changed.get(x, ())]
    fits: dict[tuple[str, str], bool] = {}
    for start in range(0, len(versions), _BLOBS_AT_ONCE):
        some = versions[start : start + _BLOBS_AT_ONCE]
        texts = read_blobs(git, [f"{commit}:{path}" for commit, path in some])
        for commit, path in some:
            source = texts.get(f"{commit}:{path}", "").split("\n")
            fits[commit, path] = all(_fits(frame, source) for frame in by_path[path])
    misfits: set[str] = set()
    python, everything = [], []
    for commit in commits:
        for path in changed.get(commit, ()):
            misfits.discard(path) if fits[commit, path] else misfits.add(path)
        if not misfits:
            everything.append(commit)
        if not any(path.endswith(".py") for path in misfits):
            python.append(commit)
    # People pull and do not build again, so the library may be older than the Python.
    return everything or (python if any(path.endswith(".py") for path in by_path) else [])


def _fits(frame: PastedFrame, source: list[str]) -> bool:
    if frame.number > len(source):
        return False
    if not frame.function:
        around = " ".join(source[max(frame.number - _MACRO_LINES, 0) : frame.number])
        return "CHECK" in around and frame.source in around
    shown = [(frame.number, frame.source), *frame.context]
    # Mail may have wrapped the line, so its start is enough.
    return _is_in_function(frame, source) and all(
        0 < number <= len(source) and _squeezed(source[number - 1]).startswith(_squeezed(text))
        for number, text in shown
        if text
    )


def _is_in_function(frame: PastedFrame, source: list[str]) -> bool:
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


def _squeezed(text: str) -> str:
    return "".join(text.split())
