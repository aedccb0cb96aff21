"""Look in TVM's history for the commit behind a change, and for commits that name an issue."""

import re
from dataclasses import dataclass
from functools import cached_property

from lab import progress
from lab.bisect.driver import bisect
from lab.bisect.request import Request
from lab.build.trust import web_address
from lab.case.load import load_case
from lab.environment.wheel_source import wheel_commits
from lab.errors import InputError, NetworkError, NoAnswer
from lab.project.repository import Repository
from lab.report.bisect.model import Point
from lab.report.markdown import code
from lab.report.triage.model import Triage, Version
from lab.settings import Settings
from lab.trial import Trial


@dataclass
class History:
    """TVM's repository for a batch of reports. It is fetched once, when a report first needs it."""

    settings: Settings
    may_build: bool

    def __post_init__(self) -> None:
        # Opened here, so that a wrong --repo is refused before any report is run.
        self._opened = Repository.for_refs(self.settings)

    @cached_property
    def _repository(self) -> Repository | None:
        try:
            return self._opened if self._opened.main() else None
        except NetworkError as error:
            progress.notice(f"Going on without suspects. {error.message}")
            return None

    def fill(self, triage: Triage) -> None:
        """Add the suspects or the proved commit, and the commits that name the report's issue."""
        issue = re.search(r"/apache/tvm/issues/(\d+)", triage.url or "")
        if not (issue or triage.change):
            return
        if (repository := self._repository) is None:
            triage.notes.append("TVM's repository was out of reach, so no commit was looked for.")
            return
        triage.web = web_address(repository)
        triage.named_by = _commits_naming(repository, issue[1]) if issue else ()
        if triage.change and triage.folder:
            good, bad = (self._commit_of(repository, version) for version in triage.change)
            trial, no_build = Trial(load_case(triage.folder)), not self.may_build
            try:
                request = Request(trial, good, bad, commits=True, no_build=no_build)
                triage.bisect = report = bisect(request, self.settings)[0]
            except (InputError, NoAnswer, NetworkError) as error:
                triage.notes.append(f"No commit was looked for: {code(error.message[:200])}")
                return
            if report.status != "found" and (self.may_build or not report.suspects):
                why = code(report.reason or "") if self.may_build else "That would take builds."
                triage.notes.append(f"No commit was found. {why}")

    def _commit_of(self, repository: Repository, version: Version) -> str:
        """Return a release's commit, since a bisect of the wheels would only repeat their runs."""
        commits = {str(x.wheel.version): x.commit for x in wheel_commits(self.settings, repository)}
        return commits.get(version.ref) or (version.result.ref if version.result else version.ref)


def _commits_naming(repository: Repository, issue: str) -> list[Point]:
    """Return the commits of main whose message names the issue, newest first."""
    pattern = rf"(^|[^[:alnum:]_]|apache/tvm)#{issue}([^0-9]|$)|apache/tvm/issues/{issue}([^0-9]|$)"
    options = ("--extended-regexp", f"--grep={pattern}", "--format=%H %s", "--max-count=20")
    lines = repository.mirror.git("log", *options, str(repository.main())).splitlines()
    return [Point(commit=line[:40], subject=line[41:]) for line in lines]
