"""From probes to specs and to runs. A saved run counts only for the spec that it ran on."""

from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field, replace
from functools import partial

from lab.bisect.journal import Journal, Run
from lab.bisect.legacy import still_holds
from lab.bisect.search.evidence import Probe
from lab.bisect.spaces import Space
from lab.build.recipe import Profile, Recipe
from lab.environment.source.options import SourceOptions
from lab.environment.spec import EnvironmentSpec, Tree
from lab.errors import ConflictError, LabError, Skipped
from lab.result import Result
from lab.trial import Prepared, Trial, plan, prepare, run_prepared, run_trial, set_up
from lab.trial.pool import trial_pool


@dataclass(frozen=True)
class _Planned:
    trial: Trial
    spec: EnvironmentSpec | None  # None if its pins cannot be met
    key: str


@dataclass(frozen=True)
class Runner:
    space: Space
    journal: Journal
    profile: Profile | None = None  # None: the bisect compiles nothing
    held: EnvironmentSpec | None = None  # None: each ref gets its own environment
    coverage: bool = False
    # No build of another profile may stand in, and no run whose spec is not known.
    strict: bool = False
    _planned: dict[Probe, _Planned] = field(default_factory=dict, init=False)
    _prepared: dict[Probe, Prepared] = field(default_factory=dict, init=False)

    def spec(self, ref: str) -> EnvironmentSpec | None:
        return self._plan(Probe(ref)).spec

    def trial(self, ref: str) -> Trial:
        return self._plan(Probe(ref)).trial

    def recipes(self, ref: str) -> list[Recipe]:
        """Those whose builds can answer for `ref`."""
        spec = self.spec(ref)
        return self._serving(spec.recipe) if spec and spec.recipe else []

    def planned_refs(self) -> set[str]:
        return {probe.ref for probe in self._planned if probe.library is None}

    def saved(self) -> list[Run]:
        return [run for run in self.journal.runs if run.ref in self.space.graph and self._fits(run)]

    def runs_of(self, ref: str) -> list[Run]:
        own = (run for run in self.journal.runs if (run.ref, run.library) == (ref, None))
        return list(filter(self._fits, own))

    def run(self, probes: Sequence[Probe], group: str = "") -> list[Run]:
        settings = self.space.settings
        if len(probes) == 1 and not settings.scheduler:
            # In this thread, Ctrl-C stops a download or an image's build as well as a run.
            return [self._save(probes[0], group, partial(self._run_here, probes[0]))]
        runs, faults = {}, []
        with trial_pool(settings) as submit:
            futures = {submit(self._plan(probe).trial): probe for probe in probes}
            for future in as_completed(futures):
                try:
                    runs[future] = self._save(futures[future], group, future.result)
                except LabError as fault:
                    # The others are still saved: each may have cost an hour.
                    faults.append(fault)
        if faults:
            raise faults[0]
        return [runs[future] for future in futures]

    def _run_here(self, probe: Probe) -> Result:
        """A repeat needs no planning and no installing."""
        trial, settings = self._plan(probe).trial, self.space.settings
        if probe.library or not any(run.outcome for run in self.runs_of(probe.ref)):
            return run_trial(trial, settings)
        if probe not in self._prepared:
            self._prepared[probe] = prepare(set_up(trial, settings))
        return run_prepared(self._prepared[probe])

    def _fits(self, run: Run) -> bool:
        if run.coverage != self.coverage or bool(run.profile) != bool(self.profile):
            return False
        planned = self._plan(Probe(run.ref, run.library))
        if run.spec is not None or planned.spec is None:
            return run.spec == planned.key
        return (
            not self.strict
            and run.profile == self.profile
            and still_holds(planned.trial.case, planned.spec.lock, run.outcome, run.facts)
        )

    def _plan(self, probe: Probe) -> _Planned:
        if probe not in self._planned:
            trial = replace(self.space.trial(probe.ref), held=self.held, coverage=self.coverage)
            if self.profile:
                trial = replace(
                    trial, source=SourceOptions(self.profile, probe.library, mounted=True)
                )
            try:
                trial, spec = self._cheapest(trial, plan(trial, self.space.settings))
                self._planned[probe] = _Planned(trial, spec, spec.key)
            except ConflictError:
                self._planned[probe] = _Planned(trial, None, "")
        return self._planned[probe]

    def _serving(self, recipe: Recipe) -> list[Recipe]:
        """Any build can stand for a quick one. The quick one comes first."""
        if self.strict or self.profile != "quick":
            return [recipe]
        return [replace(recipe, profile=profile) for profile in ("quick", "release", "debug")]

    def _cheapest(self, trial: Trial, spec: EnvironmentSpec) -> tuple[Trial, EnvironmentSpec]:
        """On the build that it has run on before, or else on one that exists."""
        if not (self.profile and spec.recipe and isinstance(spec.tvm, Tree)):
            return trial, spec
        assert trial.source
        used, native = {run.spec for run in self.journal.runs}, (spec.tvm.library or spec.tvm)

        def rank(recipe: Recipe) -> tuple[bool, bool]:
            record = self.space.inventory.find(recipe, native.fingerprint.native)
            return replace(spec, recipe=recipe).key in used, bool(record and not record.error)

        recipe = max(self._serving(spec.recipe), key=rank)
        source = replace(trial.source, profile=recipe.profile)
        return replace(trial, source=source), replace(spec, recipe=recipe)

    def _save(self, probe: Probe, group: str, get: Callable[[], Result]) -> Run:
        planned = self._plan(probe)
        source = planned.trial.source
        profile = source.profile if source and self.profile else None
        how = {"spec": planned.key, "profile": profile, "coverage": self.coverage, "group": group}
        run = partial(Run, **probe._asdict(), **how)
        try:
            result = get()
        except ConflictError as conflict:
            if probe.ref in (self.space.good, self.space.bad):
                raise
            return self.journal.add(run(error=conflict.message), "")
        if self.space.compiles:
            self.space.inventory.refresh()
        if result.verdict == "skipped" and (not result.outcome or probe == Probe(self.space.bad)):
            raise Skipped(f"{result.case} cannot run here. {result.reason}")
        filled = run(
            outcome=result.outcome,
            error=None if result.outcome else result.build_error or result.reason,
            build=result.build,
            prepare_seconds=result.seconds.prepare,
            run_seconds=result.seconds.run,
            script_seconds=result.seconds.script,
            peak_memory=result.peak_memory,
            called=result.coverage,
            facts=result.environment,
            deviations=tuple(map(str, result.deviations)),
        )
        return self.journal.add(filled, result.output())
