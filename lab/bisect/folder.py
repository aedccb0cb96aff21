"""Bisect many cases between the same ends, once for each group of cases that fail the same way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lab import progress, state
from lab.bisect.confirm import without_shortcuts
from lab.bisect.driver import first_prober, run_bisect
from lab.bisect.journal import scratch_journal
from lab.bisect.request import Request
from lab.bisect.runner import Runner
from lab.bisect.search.evidence import Probe
from lab.bisect.spaces import open_space
from lab.case.lookup import load_target
from lab.case.model import Case
from lab.environment.spec import EnvironmentSpec
from lab.errors import InputError, LabError, MachineError, NoAnswer
from lab.report.bisect.model import BisectReport
from lab.settings import Settings
from lab.trial import Trial
from lab.trial.batch import Item, run_targets

# A runner, and the ref that it should run.
_RunnerAndRef = tuple[Runner, str]


@dataclass(frozen=True)
class FailureGroup:
    """Cases that have the same failure at the bad end and the same bisect answer.

    Only the first case in `cases` was bisected.
    """

    cause: str
    cases: Sequence[str]
    fails_at_both_ends: bool = False
    report: BisectReport | None = None
    file: Path | None = None
    error: LabError | None = None

    @property
    def status(self) -> str:
        return "error" if self.error else self.report.status if self.report else "no-change"


@dataclass
class FolderBisect:
    """A bisect of every case in a folder between the same good and bad ends."""

    paths: Sequence[Path]
    request_of: Callable[[Case], Request]
    settings: Settings
    # The cases that do not fail at the bad end, and therefore belong to no group.
    others: list[Item] = field(default_factory=list)

    def groups(self) -> Iterator[FailureGroup]:
        """Group the cases by failure, and bisect and yield each group, largest first."""
        runners: dict[str, Runner] = {}
        environments: dict[Path, str] = {}
        with scratch_journal() as journal:

            def runner_for(case: Case) -> Runner:
                spec = case.spec
                key = state.digest(spec.pins, spec.variants, spec.device, case.name * case.bundled)
                environments[case.path.resolve()] = key
                if key not in runners:
                    request = self.request_of(case)
                    space = open_space(request, self.settings, journal)
                    runners[key] = first_prober(request, space, journal).runner
                return runners[key]

            # The bad end runs without shortcuts, because some failures need optimised code. Every
            # later search can reuse this build.
            bad = self._run(self.paths, lambda x: _at_bad_end(without_shortcuts(runner_for(x))))
            # Either the ends are invalid or no case could be loaded.
            if not runners:
                raise next(item.answer for item in bad if isinstance(item.answer, LabError))
            self.others = [item for item in bad if not item.cause]
            failing = [item for item in bad if item.cause]
            good: Sequence[Item | None] = [None] * len(failing)
            if any(runner.space.good for runner in runners.values()):
                # This run decides whether a case is bisected at all, so it takes no shortcut.
                good = self._run(
                    [item.path for item in failing],
                    lambda case: _at_good_end(without_shortcuts(runner_for(case))),
                )
        by_failure: dict[tuple[str | None, ...], list[Item]] = {}
        for item, good_item in zip(failing, good, strict=True):
            environment = environments.get(item.path.resolve(), item.name)
            causes = item.cause, good_item.cause if good_item else None
            by_failure.setdefault((*causes, environment), []).append(item)
        for (cause, at_good, _), items in sorted(
            by_failure.items(), key=lambda pair: -len(pair[1])
        ):
            if cause == at_good:
                yield FailureGroup(
                    str(cause), [item.name for item in items], fails_at_both_ends=True
                )
                continue
            while items:
                group, items = self._bisect(items, fails_at_good=at_good is not None)
                yield group

    def _bisect(
        self, items: Sequence[Item], fails_at_good: bool
    ) -> tuple[FailureGroup, list[Item]]:
        """Bisect the first item, and return its group and the items left to bisect separately."""
        first, *rest = items
        group = FailureGroup(str(first.cause), [first.name])
        progress.notice(f"Bisecting {first.name}: {first.cause}")
        try:
            finding, report, file = run_bisect(
                self.request_of(load_target(first.path)), self.settings
            )
        except (NoAnswer, InputError) as error:
            return replace(group, cases=[item.name for item in items], error=error), []
        group = replace(group, report=report, file=file)
        if report.status == "no-change":
            names = [item.name for item in items]
            return replace(group, cases=names, fails_at_both_ends=fails_at_good), []

        def run_rest_on(ref: str) -> list[Item]:
            runner = without_shortcuts(finding.confirmed_by.runner)
            return self._run([item.path for item in rest], lambda _: (runner, ref))

        # Different commits can cause the same failure, so the remaining cases are also run on both
        # sides of the change that was found.
        sides = zip(
            rest, run_rest_on(finding.answer.good), run_rest_on(finding.answer.bad), strict=True
        )
        same = [
            it
            for it, good, bad in sides
            if _passes_on_good_side(good, bad) and bad.cause == it.cause
        ]
        group = replace(group, cases=[item.name for item in (first, *same)])
        return group, [item for item in rest if item not in same]

    def _run(self, paths: Sequence[Path], where: Callable[[Case], _RunnerAndRef]) -> list[Item]:
        """Run each case in `paths` with the runner and on the ref that `where` returns for it."""
        shared: dict[Path, EnvironmentSpec | None] = {}

        def trial_of(case: Case) -> Trial:
            runner, ref = where(case)
            shared[case.path] = runner.shared
            fixed = runner.space.fixed_case(self.request_of(case).trial.case)
            return replace(runner.trial(Probe(ref)), case=fixed)

        def stop_at_fault(item: Item) -> None:
            """Raise a machine error, because it would hit every case and says nothing about TVM."""
            if isinstance(item.answer, MachineError):
                raise item.answer

        if not paths:
            return []
        return run_targets(
            self.settings, paths, trial_of, stop_at_fault, lambda trial: shared[trial.case.path]
        )


def _at_bad_end(runner: Runner) -> _RunnerAndRef:
    return runner, runner.space.bad


def _at_good_end(runner: Runner) -> _RunnerAndRef:
    return runner, str(runner.space.good)


def _passes_on_good_side(good: Item, bad: Item) -> bool:
    """Return whether a case passed on the good side, including each test that fails on the bad."""
    failing = (test for test, ending in bad.tests.items() if ending in ("failed", "error"))
    return good.state == "passed" and all(good.tests.get(test) == "passed" for test in failing)
