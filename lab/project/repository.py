"""Resolve any name for a TVM version to a commit in TVM's repository."""

import datetime
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from lab.case.model import Deviation
from lab.history.commits import Commit, read_tree
from lab.history.repository import GitRepository
from lab.project import lines, refs, versions
from lab.project.fingerprint import CommitDiff, Fingerprint, FingerprintSum, read_changes
from lab.project.lines import Line, Lines
from lab.settings import Settings

UPSTREAM = "https://github.com/apache/tvm"


def address_for(repo: str | None, *named: str) -> str:
    """Return the repository to use: a checkout among the refs, else `repo`, else upstream."""
    checkouts = [ref for ref in map(refs.parse_ref, named) if isinstance(ref, Path)]
    return str(checkouts[0]) if checkouts else repo or UPSTREAM


@dataclass(frozen=True)
class ReportClues:
    """Clues about which commit a bug's reporter had: a date, and whether the script uses Relax."""

    day: datetime.date | None = None
    uses_relax: bool = False

    @classmethod
    def of(cls, day: datetime.date | None, modules: Iterable[str]) -> "ReportClues":
        return cls(day, any(re.match(r"tvm\.(script\.)?relax\b", module) for module in modules))


@dataclass(frozen=True)
class Choice:
    """The commit that was chosen for the name of a TVM version."""

    commit: Commit
    deviations: tuple[Deviation, ...] = ()  # explains the choice, if the name was not exact


@dataclass(frozen=True)
class _Candidates:
    """The commits that the name of a TVM version may refer to."""

    commits: Line
    substitute: str = ""  # if they only substitute for what was named, the reason


class Repository(GitRepository):
    """A git repository of TVM, with knowledge of TVM's versions, branches and fingerprints."""

    def __init__(self, home: Path, address: str = UPSTREAM, *, offline: bool = False) -> None:
        super().__init__(home, address, offline=offline)
        self._fingerprints: dict[str, Fingerprint] = {}

    @classmethod
    def for_refs(cls, settings: Settings, *named: str) -> "Repository":
        """Open the repository to resolve these refs in: a checkout among them, or the default."""
        return cls(settings.home, address_for(settings.repo, *named), offline=settings.offline)

    def resolve(self, text: str) -> Commit:
        return self.choose(text, ReportClues()).commit

    def choose(self, text: str, reporter: ReportClues) -> Choice:
        """Resolve `text` to one commit, with a deviation if the choice was not exact.

        A name such as 0.8.dev0 covers many commits. Choose the latest as of the reporter's date, or
        the last if that date is unknown. Use the `unity` branch if the script needs Relax and main
        lacked it.
        """
        span, branch_reason = self._span(text, uses_relax=False), ""
        if reporter.uses_relax and not (span.commits and self._has_relax(span, reporter)):
            unity = self._span(text, uses_relax=True)
            if unity.commits and self._has_relax(unity, reporter):
                span, branch_reason = unity, "The script uses Relax, which only `unity` had then."
        if not span.commits:
            raise self.not_found(text)
        commit, days = self.commit(_pick(span.commits, reporter)), span.commits.values()
        which = "the last" if reporter.day is None else f"the nearest to {reporter.day}"
        many = f"{len(days)} commits from {min(days)} to {max(days)} go by that name, and this is "
        reasons = [span.substitute, f"{many}{which}." * (len(days) > 1), branch_reason]
        if not (reason := " ".join(filter(None, reasons))):
            return Choice(commit)
        return Choice(commit, (Deviation.of("tvm", text, commit.hash[:10], reason),))

    def _has_relax(self, span: _Candidates, reporter: ReportClues) -> bool:
        return lines.has_relax(self._git, _pick(span.commits, reporter))

    def span(self, text: str, uses_relax: bool = False) -> Line:
        """Return every commit that `text` may refer to, with its date. The result may be empty."""
        return (uses_relax and self._span(text, True).commits) or self._span(text, False).commits

    def changes(self, old: str | None, new: str) -> list[CommitDiff]:
        """Return the first-parent commits of `old..new`, oldest first, with their fingerprints."""
        return read_changes(self._git, old, new)

    def fingerprint(self, commit: str) -> Fingerprint:
        if commit not in self._fingerprints:
            self._fingerprints[commit] = FingerprintSum(read_tree(self._git, commit)).fingerprint()
        return self._fingerprints[commit]

    @cached_property
    def lines(self) -> Lines:
        """Return the commits of the `main` and `unity` lines of development."""
        tip = self.main()
        found = lines.read_lines(self._git, tip) if tip else Lines({}, {}, {})
        # unity is still an unmerged branch.
        if not found.unity and (branch := self.named("unity")):
            unity = lines.first_parents(self._git, branch)
            return Lines(found.main, unity, unity)
        return found

    def _span(self, text: str, uses_relax: bool) -> _Candidates:
        found: str | None
        match refs.parse_ref(text):
            case Version() as version:
                return self._of_version(version, uses_relax)
            case "unity":  # whether or not the repository still has the branch
                unity, main = self.lines.unity, self.lines.main
                return _Candidates({x: day for x, day in unity.items() if x not in main})
            case datetime.date() as date:
                found = lines.on_day(self._line(uses_relax), date)
            case Path() as path:
                found = self.checkout(path)
            case int(number):
                found = self.pull_request(number)
            case "latest":
                found = self._newest_release()
            case str(name):
                found = self.named(name)
                if not found and re.fullmatch(r"v\d+(\.\d+)+\.dev\d*", name):
                    commits = self._span(name[1:], uses_relax).commits
                    return _Candidates(commits, f"The repository has no tag {name}.")
        return _Candidates(self._single_commit(found))

    def _line(self, uses_relax: bool) -> Line:
        return self.lines.with_relax if uses_relax else self.lines.main

    def _single_commit(self, commit: str | None) -> Line:
        return {commit: self.commit(commit).date.date()} if commit else {}

    def _of_version(self, version: Version, uses_relax: bool) -> _Candidates:
        """Return the commits that report this development version, or else the version's tag."""
        substitute = f"This is its tag, ignoring +{version.local}." if version.local else ""
        if version.is_devrelease:
            line = self._line(uses_relax)
            found = versions.commits_with_version(self._git, list(line), version)
            if line and not found and version.dev:
                exact, first = (
                    versions.commit_by_dev_number(self._git, list(line), version),
                    versions.as_dev0(version),
                )
                found = (
                    [exact]
                    if exact
                    else versions.commits_with_version(self._git, list(line), first)
                )
                substitute = (
                    "" if exact else f"No commit has that number, so {first} is used instead."
                )
            if found:
                return _Candidates({commit: line[commit] for commit in found}, substitute)
            substitute = "No commit of main prints that version, so this is the tag of that name."
        return _Candidates(self._single_commit(self.tagged(refs.tags_of(version))), substitute)

    def _newest_release(self) -> str | None:
        self.fetch()
        tags = self._git.ask("tag", "--list", "--sort=-version:refname", "v*") or ""
        return self.tagged(tag for tag in tags.split() if re.fullmatch(r"v[\d.]+(post\d+)?", tag))


def _pick(span: Line, reporter: ReportClues) -> str:
    return lines.on_day(span, reporter.day or datetime.date.max) or next(iter(span))
