"""From probes to plans and to runs. A saved run counts only for the environment that it ran in."""

from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field, replace
from functools import partial

from lab.bisect.journal import HARNESS_EPOCH, Journal, SavedRun
from lab.bisect.legacy import still_holds
from lab.bisect.search.evidence import Probe
from lab.bisect.spaces import Space
from lab.build.recipe import Profile, Recipe
from lab.case.model import Signature
from lab.environment.source.options import SourceOptions
from lab.environment.spec import EnvironmentSpec, Tree
from lab.errors import ConflictError, LabError, MachineError, Skipped
from lab.outcome.model import Outcome
from lab.trial import Plan, Prepared, Trial, plan, prepare
from lab.trial.planning import draft_spec
from lab.trial.pool import plan_pool
from lab.trial.publish import RawResult
from lab.trial.running import run_prepared, run_raw


@dataclass(frozen=True)
class Runner:
    """Runs probes under one set of conditions, plans each only once, and saves every run."""

    space: Space
    journal: Journal
    profile: Profile | None = None  # None: the bisect compiles nothing
    shared: EnvironmentSpec | None = None  # None: each ref gets its own environment
    coverage: bool = False
    # No build of another profile may stand in, and no run that an earlier lab saved.
    strict: bool = False
    _plans: dict[Probe, Plan | ConflictError] = field(default_factory=dict, init=False)
    _prepared: dict[Probe, Prepared] = field(default_factory=dict, init=False)

    def trial(self, probe: Probe) -> Trial:
        trial = self.space.trial(probe.ref)
        trial = replace(trial, case=self.space.fixed_case(trial.case), coverage=self.coverage)
        if self.profile is None:
            return trial
        return replace(trial, source=SourceOptions(self.profile, probe.library, mounted=True))

    def spec(self, ref: str) -> EnvironmentSpec | None:
        """None if its pins cannot be met."""
        planned = self._plan(Probe(ref))
        return planned.spec if isinstance(planned, Plan) else None

    def recipes(self, ref: str) -> list[Recipe]:
        """Those whose builds can answer for `ref`."""
        spec = self.spec(ref)
        return self._serving(spec.recipe) if spec and spec.recipe else []

    def planned_refs(self) -> set[str]:
        return {probe.ref for probe in self._plans if probe.library is None}

    def saved(self) -> list[SavedRun]:
        """The runs that count under these conditions."""
        return [x for x in self.journal.runs if x.ref in self.space.graph and self._counts(x)]

    def runs_of(self, ref: str) -> list[SavedRun]:
        own = (run for run in self.journal.runs if (run.ref, run.library) == (ref, None))
        return list(filter(self._counts, own))

    def run(
        self, probes: Sequence[Probe], signature: Signature | None = None, group: str = ""
    ) -> list[SavedRun]:
        """Run each probe once. No cap on output or errors drops what `signature` describes."""
        settings = self.space.settings
        if len(probes) == 1 and not settings.scheduler:
            # In this thread, Ctrl-C stops a download or an image's build as well as a run.
            return [self._save(probes[0], group, partial(self._run_here, probes[0], signature))]
        runs, faults = {}, []
        with plan_pool(settings) as submit:
            futures = {}
            for at, probe in enumerate(probes):
                if isinstance(planned := self._plan(probe), Plan):
                    futures[submit(_looking_for(signature, planned))] = at
                else:
                    runs[at] = self._save_conflict(probe, planned)
            for future in as_completed(futures):
                try:
                    at = futures[future]
                    runs[at] = self._save(probes[at], group, future.result)
                except LabError as fault:
                    # The others are still saved: each may have cost an hour.
                    faults.append(fault)
        if faults:
            raise faults[0]
        return [runs[at] for at in range(len(probes))]

    def _run_here(self, probe: Probe, signature: Signature | None) -> RawResult:
        """A repeat needs no installing."""
        planned, settings = self._plan(probe), self.space.settings
        assert isinstance(planned, Plan)
        planned = _looking_for(signature, planned)
        if probe.library or not any(run.outcome for run in self.runs_of(probe.ref)):
            return run_raw(planned, settings)
        if probe not in self._prepared:
            self._prepared[probe] = prepare(planned, settings)
        return run_prepared(replace(self._prepared[probe], plan=planned))

    def _counts(self, run: SavedRun) -> bool:
        if run.coverage != self.coverage or bool(run.profile) != bool(self.profile):
            return False
        planned = self._plan(Probe(run.ref, run.library))
        if isinstance(planned, ConflictError):
            return run.spec == ""
        if run.harness == HARNESS_EPOCH:
            # What was left out of a long output may be just what a new --match looks for.
            is_whole = not run.output_cut or run.given == planned.setup.signature
            return run.spec == planned.spec.key and is_whole
        return (
            not self.strict
            and run.profile == self.profile
            and still_holds(planned.setup.case, planned.spec.lock, run.outcome, run.facts)
        )

    def _plan(self, probe: Probe) -> Plan | ConflictError:
        if probe not in self._plans:
            trial = self.trial(probe)
            try:
                planned = plan(trial, self.space.settings, self.shared)
                self._plans[probe] = self._on_cheapest_build(planned)
            except ConflictError as conflict:
                self._plans[probe] = conflict
            except Skipped as skip:
                raise Skipped(f"{trial.case.name} cannot run here. {skip}", skip.advice) from None
        return self._plans[probe]

    def _serving(self, recipe: Recipe) -> list[Recipe]:
        """Any build can stand in for a quick one, which comes first."""
        if self.strict or self.profile != "quick":
            return [recipe]
        return [replace(recipe, profile=profile) for profile in ("quick", "release", "debug")]

    def _on_cheapest_build(self, planned: Plan) -> Plan:
        """The plan with the build that it has run on before, or else with one that exists."""
        spec = planned.spec
        if not (self.profile and spec.recipe and isinstance(spec.tvm, Tree)):
            return planned
        used, native = {run.spec for run in self.journal.runs}, (spec.tvm.library or spec.tvm)

        def rank(recipe: Recipe) -> tuple[bool, bool, bool]:
            record = self.space.inventory.find(recipe, native.fingerprint.native)
            exists = bool(record and not record.error)
            # A run on a release build needs no second one to prove it.
            is_final = exists and recipe.profile == self.space.final_profile
            return replace(spec, recipe=recipe).key in used, exists, is_final

        recipe = max(self._serving(spec.recipe), key=rank)
        return replace(planned, spec=replace(spec, recipe=recipe))

    def _save(self, probe: Probe, group: str, get: Callable[[], RawResult]) -> SavedRun:
        planned = self._plan(probe)
        if isinstance(planned, ConflictError):
            return self._save_conflict(probe, planned)
        raw = get()
        result, recipe = raw.result, planned.spec.recipe
        if result.spec != planned.spec.key:
            raise MachineError(
                f"The run of {probe.ref[:12]} did not get the base image that the others have.",
                "Give every worker the same system, or the same access to the registry.",
            )
        if self.space.compiles and result.build != "reused":
            self.space.inventory.refresh()
        outcome = result.outcome
        if result.verdict == "skipped" and (outcome is None or outcome.skipped):
            if probe == Probe(self.space.bad):
                raise Skipped(f"{result.case} cannot run here. {result.reason}")
            # Any other ref is stepped around, as one is that lacks a model's front end.
            outcome = outcome or Outcome(kind="ok", skipped=result.reason)
        run = SavedRun(
            ref=probe.ref,
            library=probe.library,
            spec=result.spec,
            harness=HARNESS_EPOCH,
            profile=recipe.profile if recipe and self.profile else None,
            coverage=self.coverage,
            group=group,
            outcome=outcome,
            tests=result.tests,
            output_cut=raw.output_cut,
            given=planned.setup.signature if raw.output_cut else None,
            error=None if outcome else result.build_error or result.reason,
            build=result.build,
            prepare_seconds=result.seconds.prepare,
            run_seconds=result.seconds.run,
            script_seconds=result.seconds.script,
            peak_memory=result.peak_memory,
            called=result.coverage,
            facts=result.environment,
            deviations=tuple(map(str, result.deviations)),
        )
        return self.journal.add(run, raw.output)

    def _save_conflict(self, probe: Probe, conflict: ConflictError) -> SavedRun:
        """A ref whose pins cannot be met is stepped around, unless it is one of the ends."""
        if probe.ref in (self.space.good, self.space.bad):
            raise conflict
        run = SavedRun(
            ref=probe.ref,
            library=probe.library,
            spec="",
            harness=HARNESS_EPOCH,
            profile=self.profile,
            coverage=self.coverage,
            error=conflict.message,
        )
        return self.journal.add(run, "")


@dataclass(frozen=True)
class DryRunner(Runner):
    """For a forecast, which asks about specs and builds, and needs no engine."""

    def spec(self, ref: str) -> EnvironmentSpec | None:
        try:
            return draft_spec(self.trial(Probe(ref)), self.space.settings, self.shared)
        except ConflictError:
            return None


def _looking_for(signature: Signature | None, planned: Plan) -> Plan:
    """The plan with a signature that the bisect has learnt since. Its environment is the same."""
    if signature is None or planned.setup.signature:
        return planned
    trial = replace(planned.setup.trial, signature=signature)
    return replace(planned, setup=replace(planned.setup, trial=trial))
