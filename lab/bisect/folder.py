"""Many cases between the same ends: one bisect for each group that fails alike."""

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

_Place = tuple[Runner, str]  # a runner, and the ref that it is to run


@dataclass(frozen=True)
class Group:
    """Cases with one cause at the bad end, and with one answer. The first is the one bisected."""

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
    paths: Sequence[Path]
    request_of: Callable[[Case], Request]
    settings: Settings
    # Those that do not fail at the bad end, and so are in no group.
    others: list[Item] = field(default_factory=list)

    def groups(self) -> Iterator[Group]:
        """Each as its bisect ends, the largest first."""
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

            # Some failures need optimised code, and every search can use the bad end's build.
            bad = self._run(self.paths, lambda x: _at_bad_end(without_shortcuts(runner_for(x))))
            if not runners:  # The ends are at fault, or no target can be read.
                raise next(item.answer for item in bad if isinstance(item.answer, LabError))
            self.others = [item for item in bad if not item.cause]
            failing = [item for item in bad if item.cause]
            good: Sequence[Item | None] = [None] * len(failing)
            if any(runner.space.good for runner in runners.values()):
                # Whether a case is bisected at all hangs on this run, so it takes no shortcut.
                good = self._run(
                    [item.path for item in failing],
                    lambda case: _at_good_end(without_shortcuts(runner_for(case))),
                )
        alike: dict[tuple[str | None, ...], list[Item]] = {}
        for item, other in zip(failing, good, strict=True):
            environment = environments.get(item.path.resolve(), item.name)
            causes = item.cause, other.cause if other else None
            alike.setdefault((*causes, environment), []).append(item)
        for (cause, at_good, _), items in sorted(alike.items(), key=lambda pair: -len(pair[1])):
            if cause == at_good:
                yield Group(str(cause), [item.name for item in items], fails_at_both_ends=True)
                continue
            while items:
                group, items = self._bisect(items, fails_at_good=at_good is not None)
                yield group

    def _bisect(self, items: Sequence[Item], fails_at_good: bool) -> tuple[Group, list[Item]]:
        """The group of the first, and the items that its answer does not hold for."""
        first, *rest = items
        group = Group(str(first.cause), [first.name])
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

        def on(ref: str) -> list[Item]:
            runner = without_shortcuts(finding.proved_by.runner)
            return self._run([item.path for item in rest], lambda _: (runner, ref))

        # One cause can come with two changes, so each of the rest runs on the pair too.
        sides = zip(rest, on(finding.answer.good), on(finding.answer.bad), strict=True)
        same = [it for it, good, bad in sides if _is_clear(good, bad) and bad.cause == it.cause]
        group = replace(group, cases=[item.name for item in (first, *same)])
        return group, [item for item in rest if item not in same]

    def _run(self, paths: Sequence[Path], where: Callable[[Case], _Place]) -> list[Item]:
        """Run each target as a runner would run its own case on a ref."""
        shared: dict[Path, EnvironmentSpec | None] = {}

        def trial_of(case: Case) -> Trial:
            runner, ref = where(case)
            shared[case.path] = runner.shared
            own = runner.space.fixed_case(self.request_of(case).trial.case)
            return replace(runner.trial(Probe(ref)), case=own)

        def stop_at_fault(item: Item) -> None:
            """A fault of the machine would befall every case, and is no part of an answer."""
            if isinstance(item.answer, MachineError):
                raise item.answer

        if not paths:
            return []
        return run_targets(
            self.settings, paths, trial_of, stop_at_fault, lambda trial: shared[trial.case.path]
        )


def _at_bad_end(runner: Runner) -> _Place:
    return runner, runner.space.bad


def _at_good_end(runner: Runner) -> _Place:
    return runner, str(runner.space.good)


def _is_clear(good: Item, bad: Item) -> bool:
    """Whether a target passes on the good side, and ran there every test that fails on the bad."""
    failing = (test for test, ending in bad.tests.items() if ending in ("failed", "error"))
    return good.state == "passed" and all(good.tests.get(test) == "passed" for test in failing)
