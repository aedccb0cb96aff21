"""Read what each commit of a range changes in TVM's code."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from lab.bisect.suspects.scopes import Scope, scopes_of
from lab.history.git import Git
from lab.project.layout import PYTHON_ROOTS, Role, role

# Far from a TVM that is ready to run, few commits can still be undone on it.
MOST_COMMITS = 1500
_CODE = (*PYTHON_ROOTS, "src", "include")
_FILE = re.compile(
    r"^index (\w+)\.\.(\w+).*\n--- (?:a/(.*?)|/dev/null)\t?\n\+\+\+ (?:b/(.*?)|/dev/null)\t?$",
    re.MULTILINE,
)
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)\S* @@")
_WORD = re.compile(r"[A-Za-z_]\w+")


@dataclass(frozen=True)
class Line:
    """A line of TVM's Python, identified in a way that survives changes around it."""

    path: str
    scope: Scope
    text: str


@dataclass
class CodeChange:
    """One commit's changes to TVM's Python and C++."""

    commit: str
    size: int = 0  # the number of lines added and removed
    lines: set[Line] = field(default_factory=set)  # of Python, in the files that were asked for
    words: set[str] = field(default_factory=set)  # the identifiers in all changed lines
    native_paths: set[str] = field(default_factory=set)
    has_python: bool = False


def candidates(git: Git, one: str, other: str) -> tuple[list[str], list[str]]:
    """Return the commits that only `one` has and those that only `other` has, newest first.

    Merges are left out, and so are cherry-picks: commits with the same diff or pull request as a
    commit on the other side.
    """
    options = ("--no-merges", "--format=%m %H %s", "--cherry-pick", f"{one}...{other}", "--")
    rows = [line.split(" ", 2) for line in git("log", *options).split("\n")[:-1]]
    pulls = {
        commit: set() if "revert" in subject.lower() else set(re.findall(r"\(#(\d+)\)", subject))
        for _, commit, subject in rows
    }
    left, right = ([commit for side, commit, _ in rows if side == mark] for mark in "<>")
    picked = {x for c in left for x in pulls[c]} & {x for c in right for x in pulls[c]}
    return [x for x in left if not pulls[x] & picked], [x for x in right if not pulls[x] & picked]


def read_changes(git: Git, commits: Sequence[str], paths: Collection[str]) -> list[CodeChange]:
    """Return the changes of the commits that touch code, with their edited lines in `paths`."""
    if not commits:
        return []
    log = git(
        *("log", "--no-walk=unsorted", "--stdin", "--format=%x00%H", "--patch", "--unified=0"),
        *("--find-renames", "--full-index", "--no-color", "--no-ext-diff", "--no-textconv"),
        *("--src-prefix=a/", "--dst-prefix=b/", "--", *_CODE),
        stdin="".join(f"{commit}\n" for commit in commits),
    )
    with git.blobs() as read:
        return [
            _read_commit(text, paths, lambda blob: (read(blob) or b"").decode(errors="replace"))
            for text in log.split("\0")[1:]
        ]


def _read_commit(text: str, paths: Collection[str], read: Callable[[str], str]) -> CodeChange:
    change = CodeChange(text[:40])
    for diff in text.split("\ndiff --git ")[1:]:
        if not (header := _FILE.search(diff)):
            continue
        blobs, names = header.groups()[:2], header.groups()[2:]
        path = names[1] or names[0]
        is_python = role(path) is Role.PYTHON
        change.has_python |= is_python
        if role(path) is Role.NATIVE:
            change.native_paths.add(path)
        wanted = next((name for name in names if name in paths), None)
        scopes = [scopes_of(read(blob)) for blob in blobs] if wanted and is_python else None
        for is_added, number, code in _changed_lines(diff[header.end() :]):
            change.size += 1
            change.words.update(_WORD.findall(code))
            if wanted and scopes and number <= len(scopes[is_added]) and not code.startswith("#"):
                change.lines.add(Line(wanted, scopes[is_added][number - 1], code))
    return change


def _changed_lines(hunks: str) -> Iterator[tuple[bool, int, str]]:
    """Yield for each changed line whether it was added, its number on that side, and its text."""
    numbers = [0, 0]
    for line in hunks.split("\n"):
        if hunk := _HUNK.match(line):
            numbers = [int(hunk[1]), int(hunk[2])]
        elif line.startswith(("+", "-")):
            is_added = line[0] == "+"
            if code := line[1:].strip():
                yield is_added, numbers[is_added], code
            numbers[is_added] += 1


def renames(git: Git, one: str, other: str) -> dict[str, str]:
    """Return the path in `other` of each Python file that has another path in `one`."""
    options = ("-r", "-z", "--name-status", "--find-renames", "-l0", "--diff-filter=R")
    words = git("diff-tree", *options, one, other, "--", *PYTHON_ROOTS).split("\0")[:-1]
    return dict(zip(words[1::3], words[2::3], strict=True))
