"""What a triage found out about one bug report, and the answer that follows from it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lab.errors import LabError
from lab.outcome.compare import Comparison
from lab.report.bisect.model import BisectReport, Point, abbreviate
from lab.result import Result
from lab.state import FORMAT

Status = Literal["present", "fixed", "not-reproduced", "needs-information"]
# `partly`: some of the reported lines. `unclear`: the script ran to its end, but that settles
# nothing. `fails`: in another way than the reported one.
State = Literal["reproduced", "partly", "absent", "unclear", "fails", "not run"]
NO_WHEEL = "it has no wheel, and nothing was compiled"


@dataclass(frozen=True)
class Version:
    """What one release or commit does with the report's script."""

    ref: str
    state: State
    detail: str = ""  # how it fails, or why it was not run
    result: Result | None = None
    comparison: Comparison | None = None
    runs: int = 0
    reproductions: int = 0
    is_reporters: bool = False

    @property
    def name(self) -> str:
        return abbreviate(self.ref)

    @property
    def is_wheel(self) -> bool:
        return self.result is not None and self.result.build == "wheel"

    @property
    def has_bug(self) -> bool:
        return self.state in ("reproduced", "partly")


@dataclass
class Triage:
    """The findings on one report. If it could not be read or run, it has only an `error`."""

    case: str
    title: str = ""
    folder: Path | None = None
    url: str | None = None
    command: str = ""
    versions: Sequence[Version] = ()  # oldest first
    latest: str = ""  # the latest release
    missing: Sequence[str] = ()  # what the report lacks, as Markdown
    bisect: BisectReport | None = None
    named_by: Sequence[Point] = ()  # the commits whose message names the issue
    web: str | None = None  # the repository's website
    duplicates: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # as Markdown
    error: LabError | None = None

    @property
    def reply(self) -> Path | None:
        return self.folder / "reply.md" if self.folder and not self.error else None

    @property
    def seen_on(self) -> Version | None:
        """Return the newest version that shows the whole failure, or else a part of it."""
        showing = [version for version in self.versions if version.has_bug]
        return max(showing[::-1], key=lambda x: x.state == "reproduced", default=None)

    @property
    def _newest(self) -> Version | None:
        """Return the latest release, or the reporter's commit if that is newer and was run."""
        tried = (x for x in self.versions[::-1] if x.state != "not run" or x.ref == self.latest)
        return next(tried, None)

    @property
    def _around_fix(self) -> tuple[Version, Version] | None:
        """Return the last version that has the bug and the first after it that passes, or None."""
        last = max((at for at, x in enumerate(self.versions) if x.has_bug), default=None)
        later = self.versions[last:] if last is not None else ()
        return next(((later[0], x) for x in later if x.state == "absent"), None)

    @property
    def status(self) -> Status:
        newest = self._newest
        if newest and newest.has_bug:
            return "present"
        if self.seen_on:
            return "fixed" if self._around_fix else "needs-information"
        is_absent = any(version.state == "absent" for version in self.versions)
        return "not-reproduced" if is_absent else "needs-information"

    @property
    def change(self) -> tuple[Version, Version] | None:
        """Return the good and the bad version on either side of the newest change, or None."""
        newest = self._newest
        if newest is None or not (newest.state == "reproduced" or self.status == "fixed"):
            return None
        # A version with only a part of the failure is older than the whole of it, but not fixed.
        states = ("absent", "reproduced", *["partly"] * newest.has_bug)
        known = [version for version in self.versions if version.state in states]
        shows = [version.state == "reproduced" for version in known]
        at = next((at for at in range(len(known) - 1, 0, -1) if shows[at] != shows[at - 1]), 0)
        if not at:
            return None
        return (known[at - 1], known[at]) if shows[at] else (known[at], known[at - 1])

    @property
    def answer(self) -> str:
        """Return the first sentence of the reply, which has none of the reporter's text."""
        newest, seen, change = self._newest, self.seen_on, self.change
        if self.error:
            return "Could not be triaged"
        if newest and self.status == "present":
            where = "the latest release" if newest.ref == self.latest else "the report's commit"
            what = "A part of it" if change and change[0].has_bug else "It"
            since = f". {what} came after {change[0].name}" if change else ""
            how = "Present" if newest.state == "reproduced" else "Partly present"
            return f"{how} in {where}, {newest.name}{since}"
        if newest and (around := self._around_fix):
            last, first = around
            # Between a commit and a release, or across a gap, an earlier one may have the fix.
            is_next = self.versions.index(first) == self.versions.index(last) + 1
            word = "in" if is_next and last.is_wheel and first.is_wheel else "by"
            doubt = f", but {newest.name} gives no answer" * (newest.state != "absent")
            return f"Fixed {word} {first.name}{doubt}"
        if newest and seen:
            return f"Reproduced on {seen.name}, but {newest.name} gives no answer"
        if self.status == "not-reproduced":
            names = ", ".join(x.name for x in self.versions if x.state == "absent")
            return f"Not reproduced on {names}"
        return "More information is needed"

    @property
    def summary(self) -> str:
        """Return the answer for a table, which names what is missing if nothing else is known."""
        if self.missing and not self.seen_on:
            return f"Missing: {re.split(r'[.] |[.]$', self.missing[0])[0].replace('`', '')}"
        return self.answer

    @property
    def urgency(self) -> tuple[int, bool]:
        """Return a sort key that is lowest for what a maintainer should look at first."""
        order = ("present", "needs-information", "fixed", "not-reproduced")
        is_regression = self.status == "present" and self.change is not None
        return -1 if is_regression else order.index(self.status), self.seen_on is None

    def to_json(self) -> dict[str, Any]:
        bisect = self.bisect
        is_proved = bisect and bisect.status == "found"
        return {
            "format": FORMAT,
            "case": self.case,
            "path": self.folder,
            "status": self.status,
            "answer": self.answer,
            "versions": {version.ref: version.state for version in self.versions},
            "missing": list(self.missing),
            "commit": bisect.after.commit if bisect and is_proved else None,
            "suspects": [suspect.to_json() for suspect in bisect.suspects] if bisect else [],
            "named_by": [point.to_json() for point in self.named_by],
            "duplicates": self.duplicates,
            "notes": self.notes,
            "reply": self.reply,
        }
