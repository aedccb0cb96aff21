"""Run a report's case on its own TVM and on every release, and say what each one shows."""

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import tomlkit

from lab import state
from lab.case.load import CASE_FILE, load_case
from lab.case.model import Case, Reported, Signature
from lab.errors import LabError, MachineError
from lab.outcome.compare import Match, compare, quoted_failure
from lab.project.order import DatedRef, oldest_first
from lab.project.releases import all_wheels, wheel_named
from lab.python_source import decode_script
from lab.report.triage.model import NO_WHEEL, State, Triage, Version
from lab.result import Result
from lab.settings import Settings
from lab.trial import Trial, batch, run_trial

# One pass does not show a fix, so both sides of a change run again. If the failure then turns out
# to be flaky, the passing side runs many more times.
_MORE_RUNS, _MORE_RUNS_IF_FLAKY = 2, 20


@dataclass(frozen=True)
class VersionRuns:
    """The runs of one imported case. `reported` is what its report says."""

    folder: Path
    reported: Reported
    settings: Settings
    may_build: bool

    def fill(self, triage: Triage) -> None:
        """Set the triage's versions, and write a signature that a run has matched into the case."""
        releases = [str(wheel.version) for wheel in all_wheels(self.settings) if wheel.is_final]
        case, triage.latest = load_case(self.folder), releases[-1]
        own, reason = self._own_tvm(case)
        refs = list(dict.fromkeys([*releases, *([own] if own and not reason else [])]))
        columns = [partial(Trial, tvm=ref) for ref in refs]
        answers = [x[0].answer for x in batch.run_columns(self.settings, [self.folder], columns)]
        for answer in answers:
            if isinstance(answer, MachineError):
                raise answer
        matches = [self._match(case, x) if isinstance(x, Result) else None for x in answers]
        answers = self._with_seen_signature(case, answers, matches)
        was_seen = any(isinstance(x, Result) and x.verdict == "reproduced" for x in answers)
        versions = [
            replace(_version(ref, answer, match, was_seen), is_reporters=ref == own)
            for ref, answer, match in zip(refs, answers, matches, strict=True)
        ]
        unrun = [Version(own, "not run", reason, is_reporters=True)] if own and reason else []
        dated = ((_dated(version), version) for version in versions)
        triage.versions = [*unrun, *(version for _, version in oldest_first(self.settings, dated))]
        self._repeat_at_change(triage)

    def _own_tvm(self, case: Case) -> tuple[str | None, str]:
        """Return the TVM that the report names, and the reason if it will not be run."""
        own = case.spec.pins.tvm
        try:
            wheel = wheel_named(self.settings, own) if own else None
        except LabError as error:
            return own, error.message
        if own in (None, "latest"):
            return None, ""
        if wheel:
            return str(wheel.version), ""
        return own, "" if self.may_build else NO_WHEEL

    def _match(self, case: Case, result: Result) -> Match | None:
        if result.outcome is None:
            return None
        guess = case.spec.signature
        if guess is None or (guess.output and not guess.kind):
            script = decode_script(case.read(case.spec.script), case.spec.script)
            return compare(self.reported, result.outcome, result.output(), script)
        # Beside a pasted error, only another error that the report quotes is the reported failure.
        return None if guess.output else quoted_failure(self.reported, result.outcome)

    def _with_seen_signature(
        self, case: Case, answers: list[Result | LabError], matches: list[Match | None]
    ) -> list[Result | LabError]:
        """Count a run that matches the report as a reproduction, if none matches the signature."""
        guess = case.spec.signature
        if not (guess and any(getattr(x, "verdict", None) == "reproduced" for x in answers)):
            answers = [
                answer.replace(verdict="reproduced", signature=match.signature, reproductions=1)
                if isinstance(answer, Result) and match and match.signature
                else answer
                for answer, match in zip(answers, matches, strict=True)
            ]
        seen = [x.signature for x in answers if isinstance(x, Result) and x.verdict == "reproduced"]
        if seen and seen[-1]:
            _write_signature(self.folder / CASE_FILE, seen[-1])
        return answers

    def _repeat_at_change(self, triage: Triage) -> None:
        """Repeat the runs on either side of the newest change, until it rests on several runs."""
        while (change := triage.change) and change[0].runs == 1:
            good, bad = change
            bad_again = bad if bad.runs > 1 else self._again(bad, _MORE_RUNS)
            is_flaky = bad_again.reproductions < bad_again.runs
            good_again = self._again(good, _MORE_RUNS_IF_FLAKY if is_flaky else _MORE_RUNS)
            new = {bad.ref: bad_again, good.ref: good_again}
            triage.versions = [new.get(version.ref, version) for version in triage.versions]

    def _again(self, version: Version, count: int) -> Version:
        result = run_trial(Trial(load_case(self.folder), version.ref, repeat=count), self.settings)
        if result.verdict == "reproduced":
            version = replace(version, state="reproduced", detail="", result=result)
        reproductions = version.reproductions + result.reproductions
        return replace(version, runs=version.runs + count, reproductions=reproductions)


def _dated(version: Version) -> DatedRef:
    result = version.result
    return DatedRef(result.ref, result.tvm_date) if result else DatedRef(version.ref)


def _version(ref: str, answer: Result | LabError, match: Match | None, was_seen: bool) -> Version:
    if isinstance(answer, LabError):
        return Version(ref, "not run", answer.message)
    if answer.outcome is None or answer.verdict in ("skipped", "unbuildable"):
        return Version(ref, "not run", answer.reason or "", answer)
    compared, detail = match.comparison if match else None, ""
    found = compared.found if compared else "none"
    shown: State = "absent"
    if answer.verdict == "reproduced":
        shown = "reproduced"
    elif compared and found in ("some", "all"):
        shown, detail = "partly", compared.summary
    elif answer.verdict == "failed":
        shown, detail = "fails", answer.outcome.headline
    elif compared and (found == "other" or (found == "unknown" and not was_seen)):
        is_open = compared.lines or answer.signature is None
        shown, detail = ("unclear", compared.summary) if is_open else ("absent", "")
    return Version(ref, shown, detail, answer, compared, 1, answer.reproductions)


def _write_signature(path: Path, signature: Signature) -> None:
    text = re.sub(r"(?m)^# Not found: signature\..*\n", "", path.read_text("utf-8"))
    document = tomlkit.parse(text)
    document.pop("reported", None)
    document["signature"] = signature.model_dump(mode="json", exclude_defaults=True)
    state.write_atomic(path, tomlkit.dumps(document))
