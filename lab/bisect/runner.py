"""Plan and run the probes of a bisect, and save each run in the journal.

A saved run is reused only for the environment that it ran in.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field, replace
from functools import partial

from lab.bisect.journal import HARNESS_EPOCH, Journal, SavedRun
from lab.bisect.legacy import is_still_valid
from lab.bisect.repeats import Repeats
from lab.bisect.search.evidence import Probe
from lab.bisect.spaces import Space
from lab.build.recipe import Profile, Recipe
from lab.case.model import Signature
from lab.environment.source.options import SourceOptions
from lab.environment.spec import EnvironmentSpec, Tree
from lab.errors import ConflictError, LabError, MachineError, Skipped
from lab.outcome.model import Outcome
from lab.trial import Plan, Trial, plan
from lab.trial.planning import draft_spec
from lab.trial.pool import plan_pool
from lab.trial.publish import RawResult
from lab.trial.running import run_raw


class BuildNeeded(Exception):
    """The next probe needs a compile, and the user has asked for none."""


@dataclass(frozen=True)
class Runner:
    """Runs a bisect's probes with one build profile and one choice of environment.

    Each probe is planned only once, and every run is saved in the journal.
    """

    space: Space
    journal: Journal
    # None if the bisect compiles nothing.
    profile: Profile | None = None
    # The environment that all refs share, or None if each ref gets its own.
    shared: EnvironmentSpec | None = None
    coverage: bool = False
    # If true, never substitute a build with another profile or a run saved by an older lab release.
    strict: bool = False
    _plans: dict[Probe, Plan | ConflictError] = field(default_factory=dict, init=False)
    repeats: Repeats = field(default_factory=Repeats, init=False)

    def trial(self, probe: Probe) -> Trial:
        trial = self.space.trial(probe.ref)
        trial = replace(trial, case=self.space.fixed_case(trial.case), coverage=self.coverage)
        if self.profile is None:
            return trial
        return replace(trial, source=SourceOptions(self.profile, probe.library))

    def spec(self, ref: str) -> EnvironmentSpec | None:
        """Return the environment spec for `ref`, or None if the pins cannot be met on that ref."""
        planned = self.plan_of(Probe(ref))
        return planned.spec if isinstance(planned, Plan) else None

    def recipes(self, ref: str) -> list[Recipe]:
        """Return the build recipes that are acceptable for testing `ref`."""
        spec = self.spec(ref)
        return self._acceptable_recipes(spec.recipe) if spec and spec.recipe else []

    def has_build(self, planned: Plan) -> bool:
        """Return whether the plan's libraries have been compiled, here or in the archive."""
        tree, recipe = planned.spec.tvm, planned.spec.recipe
        if not (self.space.compiles and recipe and isinstance(tree, Tree)):
            return False
        native = (tree.library or tree).fingerprint.native
        return self.space.inventory.find(recipe, native) is not None

    def planned_refs(self) -> set[str]:
        return {probe.ref for probe in self._plans if probe.library is None}

    def saved(self) -> list[SavedRun]:
        """Return the saved runs that are valid for this runner's refs, profile and environment."""
        return [x for x in self.journal.runs if x.ref in self.space.graph and self._is_reusable(x)]

    def runs_of(self, ref: str) -> list[SavedRun]:
        """Return the valid saved runs of `ref`, except hints on another commit's library."""
        own = (run for run in self.journal.runs if (run.ref, run.library) == (ref, None))
        return list(filter(self._is_reusable, own))

    def run(
        self, probes: Sequence[Probe], signature: Signature | None = None, group: str = ""
    ) -> list[SavedRun]:
        """Run each probe once, save the runs, and return them in the order of `probes`.

        When a long output or list of errors is truncated, the parts that match `signature` are
        kept.
        """
        settings = self.space.settings
        for planned in () if self.space.may_compile else map(self.plan_of, probes):
            if isinstance(planned, Plan) and planned.spec.recipe and not self.has_build(planned):
                raise BuildNeeded
        if len(probes) == 1 and not settings.scheduler:
            # Running in this thread lets Ctrl-C stop a download or an image build, not just a run.
            return [self._save(probes[0], group, partial(self._run_here, probes[0], signature))]
        runs, faults = {}, []
        with plan_pool(settings) as submit:
            futures = {}
            for index, probe in enumerate(probes):
                if isinstance(planned := self.plan_of(probe), Plan):
                    futures[submit(_with_signature(signature, planned))] = index
                else:
                    runs[index] = self._save_conflict(probe, planned)
            for future in as_completed(futures):
                try:
                    index = futures[future]
                    runs[index] = self._save(probes[index], group, future.result)
                except LabError as fault:
                    # The error is raised only after the other runs are saved, because each of them
                    # may have taken an hour.
                    faults.append(fault)
        if faults:
            raise faults[0]
        return [runs[index] for index in range(len(probes))]

    def _run_here(self, probe: Probe, signature: Signature | None) -> RawResult:
        """Run a probe in this thread. Repeated runs reuse the installed environment."""
        planned, settings = self.plan_of(probe), self.space.settings
        assert isinstance(planned, Plan)
        planned = _with_signature(signature, planned)
        if probe.library or not any(run.outcome for run in self.runs_of(probe.ref)):
            self.repeats.close()
            return run_raw(planned, settings)
        return self.repeats.run(probe, planned, settings)

    def _is_reusable(self, run: SavedRun) -> bool:
        """Return whether a saved run can be reused with this runner's profile and environment."""
        if run.coverage != self.coverage or bool(run.profile) != bool(self.profile):
            return False
        planned = self.plan_of(Probe(run.ref, run.library))
        if isinstance(planned, ConflictError):
            return run.spec == ""
        if run.harness == HARNESS_EPOCH:
            # The part dropped from a long output may be exactly what a new --match looks for.
            is_whole = not run.output_cut or run.given == planned.setup.signature
            return run.spec == planned.spec.key and is_whole
        return (
            not self.strict
            and run.profile == self.profile
            and is_still_valid(planned.setup.case, planned.spec.lock, run.outcome, run.facts)
        )

    def plan_of(self, probe: Probe) -> Plan | ConflictError:
        """Return the cached plan for a probe, or the error if its pins cannot be met."""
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

    def _acceptable_recipes(self, recipe: Recipe) -> list[Recipe]:
        """Return the recipes whose builds may substitute for `recipe`, in order of preference.

        Unless the runner is strict, a release or debug build can substitute for a quick one.
        """
        if self.strict or self.profile != "quick":
            return [recipe]
        return [replace(recipe, profile=profile) for profile in ("quick", "release", "debug")]

    def _on_cheapest_build(self, planned: Plan) -> Plan:
        """Return the plan with its recipe changed to avoid a new build where possible.

        Prefer a build that a saved run of this probe used, and then any build that already exists.
        """
        spec = planned.spec
        if not (self.profile and spec.recipe and isinstance(spec.tvm, Tree)):
            return planned
        used, native = {run.spec for run in self.journal.runs}, (spec.tvm.library or spec.tvm)

        def rank(recipe: Recipe) -> tuple[bool, bool, bool]:
            record = self.space.inventory.find(recipe, native.fingerprint.native)
            exists = bool(record and not record.error)
            # A run on the final profile, usually release, needs no second run to confirm it.
            is_final = exists and recipe.profile == self.space.final_profile
            return replace(spec, recipe=recipe).key in used, exists, is_final

        recipe = max(self._acceptable_recipes(spec.recipe), key=rank)
        return replace(planned, spec=replace(spec, recipe=recipe))

    def _save(self, probe: Probe, group: str, get_result: Callable[[], RawResult]) -> SavedRun:
        """Call `get_result` to obtain the probe's result, and save it in the journal as a run."""
        planned = self.plan_of(probe)
        if isinstance(planned, ConflictError):
            return self._save_conflict(probe, planned)
        raw = get_result()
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
            # The search works around any other skipped ref, for example a commit that lacks the
            # front end for a model.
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
        """Record a ref whose pins cannot be met as unbuildable, so that the search works around it.

        Raise the conflict instead if the ref is the good or bad end.
        """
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
    """A runner for `--dry-run`, which looks up specs and builds without a container engine."""

    def spec(self, ref: str) -> EnvironmentSpec | None:
        try:
            return draft_spec(self.trial(Probe(ref)), self.space.settings, self.shared)
        except ConflictError:
            return None


def _with_signature(signature: Signature | None, planned: Plan) -> Plan:
    """Return the plan with a signature that the bisect learnt after planning, if the plan has none.

    The plan's environment does not change.
    """
    if signature is None or planned.setup.signature:
        return planned
    trial = replace(planned.setup.trial, signature=signature)
    return replace(planned, setup=replace(planned.setup, trial=trial))
