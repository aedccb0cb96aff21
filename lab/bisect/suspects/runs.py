"""Run the script and the controls on hosts, to find suspects. No run here is evidence."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lab import state
from lab.bisect.suspects.changes import Line
from lab.bisect.suspects.scopes import scopes_of
from lab.case.model import Case, CaseFile, Signature
from lab.case.variants import variant_of
from lab.history.git import Git
from lab.project.layout import tree_path
from lab.settings import Settings
from lab.trial import Plan
from lab.trial.pool import plan_pool
from lab.trial.publish import RawResult

# An edit can make a script hang, so a run may take only this many times as long as it first did.
_PATIENCE, _LEAST_SECONDS = 20, 60
_MOST_AT_ONCE = 4


@dataclass(frozen=True)
class Controls:
    """How the control scripts fared on one TVM."""

    passed: frozenset[str] = frozenset()
    coverage: tuple[str, ...] = ()  # as PATH:LINE

    @classmethod
    def of(cls, run: RawResult) -> "Controls":
        passed = re.findall(r"^Control passed: (\w+)$", run.output, re.MULTILINE)
        return cls(frozenset(passed), run.result.coverage)


def run_together(plans: Sequence[Plan], settings: Settings) -> list[RawResult]:
    """Run the plans, several at once if the machine has the cores, and return their results."""
    jobs = max(settings.jobs, min(os.cpu_count() or 1, _MOST_AT_ONCE))
    with plan_pool(replace(settings, jobs=jobs)) as submit:
        return [future.result() for future in list(map(submit, plans))]


def looking_for(
    plan: Plan, signature: Signature | None, usual_seconds: float | None = None
) -> Plan:
    """Return the plan with this signature, and with a time limit that suits the script."""
    setup, limits = plan.setup, plan.setup.limits
    if usual_seconds is not None and limits.seconds:
        seconds = min(limits.seconds, _LEAST_SECONDS + _PATIENCE * usual_seconds)
        limits = replace(limits, seconds=seconds)
    trial = replace(setup.trial, signature=signature or setup.trial.signature, repeat=1)
    return replace(plan, setup=replace(setup, trial=trial, limits=limits))


def controls_plan(plan: Plan) -> Plan:
    """Return the plan that runs images/controls.py in the same environment, on the CPU."""
    files: dict[str, Path | bytes] = {"repro.py": state.bundled("images") / "controls.py"}
    case = Case("the controls", Path(), CaseFile(title="Controls"), files)
    trial = replace(plan.setup.trial, case=case, signature=None, repeat=1)
    setup = replace(plan.setup, trial=trial, variant=variant_of(case), device="cpu")
    return replace(plan, setup=replace(setup, limits=replace(setup.limits, seconds=120)))


def lines_run(git: Git, commit: str, coverage: Sequence[str]) -> Iterator[Line]:
    """Yield the lines of the commit's files that a run's coverage names."""
    numbers: dict[str | None, list[int]] = {}
    for file, _, number in (entry.rpartition(":") for entry in coverage):
        numbers.setdefault(tree_path(file), []).append(int(number) if number.isdigit() else 0)
    with git.blobs() as read:
        for path in filter(None, numbers):
            source = (read(f"{commit}:{path}") or b"").decode(errors="replace")
            texts, scopes = source.split("\n"), scopes_of(source)
            for at in (number - 1 for number in numbers[path] if 0 < number <= len(texts)):
                yield Line(path, scopes[at], texts[at].strip())
