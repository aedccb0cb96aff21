"""From a trial to its plan. Planning resolves the pins and the base image, and installs nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from lab import progress
from lab.case.load import LOCK_FILE
from lab.case.lock import Lock, LockRequest, read_locks
from lab.case.model import Case, Pins, package_name
from lab.environment.constraints import Requirements
from lab.environment.locks import lock_for
from lab.environment.source.options import SourceOptions
from lab.environment.spec import EnvironmentSpec
from lab.errors import ConflictError
from lab.project.quirks import is_lockstep
from lab.project.releases import wheel_table
from lab.runtime.choose import open_runtime
from lab.settings import Settings, load_settings
from lab.trial.checks import check_case, usable_gpus
from lab.trial.model import Plan, Trial
from lab.trial.resolving import ResolvedTrial, resolve_trial


def plan(
    trial: Trial, settings: Settings | None = None, shared: EnvironmentSpec | None = None
) -> Plan:
    """Make every decision about a trial. Raises `Skipped` if the case cannot run here.

    With `shared`, the trial gets that environment with only TVM exchanged.
    """
    return plan_resolved(resolve_trial(trial, settings or load_settings()), shared)


def plan_resolved(
    resolved: ResolvedTrial, shared: EnvironmentSpec | None = None, to_run: bool = True
) -> Plan:
    """Unless `to_run` is off, what would stop the run is checked first, since that is cheap."""
    settings, setup = resolved.settings, resolved.setup
    if to_run:
        check_case(setup)
    wanted = _requirements(resolved, shared)
    # A pull request or a fork is a stranger's code, even under a case that ships with lab.
    is_upstream = resolved.tvm.is_wheel or (resolved.at_own_tvm and settings.repo is None)
    trusted = setup.case.bundled and is_upstream
    runtime = None if settings.scheduler else open_runtime(settings, trusted)
    if to_run and runtime:
        usable_gpus(setup, wanted.request, runtime, settings)
    spec = _spec(resolved, wanted, shared)
    if resolved.tvm.is_wheel and setup.pins.cuda:
        progress.notice(
            f"On a wheel, CUDA {wanted.request.cuda} is only the compiler: TVM {setup.ref} "
            f"itself was built with CUDA {wheel_table()['cuda']}."
        )
    if runtime:
        system = runtime.base(spec.base).system
    else:
        from lab.trial.cluster import system_of_workers

        system = system_of_workers(settings, spec.base, trusted)
    sources = (setup, resolved.tvm, spec, spec.lock)
    deviations = tuple(deviation for source in sources for deviation in source.deviations)
    return Plan(setup, replace(spec, system=system), deviations, trusted)


def draft_spec(
    trial: Trial, settings: Settings, shared: EnvironmentSpec | None = None
) -> EnvironmentSpec:
    """The spec that `plan` would give, but for its `system`, which takes an engine to know."""
    resolved = resolve_trial(trial, settings)
    return _spec(resolved, _requirements(resolved, shared), shared)


def shared_environment(
    trial: Trial, refs: Sequence[str], settings: Settings
) -> EnvironmentSpec | None:
    """One environment that serves these TVMs and every commit between them, if there is one.

    A pin that one of them cannot meet is replaced for all.
    """
    for resolved in _candidates([resolve_trial(replace(trial, tvm=x), settings) for x in refs]):
        with suppress(ConflictError):
            spec = _spec(resolved, resolved.requirements(), None)
            others = (draft_spec(replace(trial, tvm=ref), settings, spec) for ref in refs)
            if all(map(spec.moves_only_tvm, others)):
                return spec
    return None


def _candidates(ends: Sequence[ResolvedTrial]) -> Iterator[ResolvedTrial]:
    """For wheels, each one's own environment, newest first. For trees, what all of them need."""
    ends = sorted(ends, key=lambda end: str(end.tvm.date), reverse=True)
    newest = ends[0]
    if all(end.tvm.is_wheel for end in ends):
        yield from ends
    elif not any(end.tvm.is_wheel for end in ends):
        from lab.project.repository import Repository
        from lab.project.toolchains import toolchain_serving

        trial, settings = newest.trial, newest.settings
        repository = Repository.holding(settings, *(str(end.trial.tvm) for end in ends))
        commits = [repository.resolve(end.tvm.ref).hash for end in ends]
        if toolchain := toolchain_serving(repository, commits):
            source = replace(trial.source or SourceOptions(), toolchain=toolchain)
            resolved = resolve_trial(replace(trial, source=source), settings)
            constraints = replace(resolved.constraints, binding=trial.pins)
            yield replace(resolved, constraints=constraints, at_own_tvm=False)


def _requirements(resolved: ResolvedTrial, shared: EnvironmentSpec | None) -> Requirements:
    """A shared environment gives all but TVM and the packages that are released in step with it."""
    own, shared = resolved.requirements(), _if_it_applies(shared, resolved)
    if shared is None:
        return own
    request = shared.lock.request
    ceilings = sorted([*_ceilings(request, lockstep=False), *_ceilings(own.request, lockstep=True)])
    moved = request.replace(tvm_wheel=own.request.tvm_wheel, ceilings=tuple(ceilings))
    return Requirements(moved, shared.deviations, shared.toolchain)


def _spec(
    resolved: ResolvedTrial, wanted: Requirements, shared: EnvironmentSpec | None
) -> EnvironmentSpec:
    def spec_for(request: LockRequest) -> EnvironmentSpec:
        lock = _lock(resolved, request, shared)
        name = resolved.constraints.pins.base or resolved.settings.base
        base = shared.base if shared else str(lock.base) if lock.pins_base(name) else name
        spec = resolved.tvm.spec(base, lock, resolved.constraints.pins)
        return replace(spec, toolchain=wanted.toolchain, deviations=wanted.deviations)

    shared, request = _if_it_applies(shared, resolved), wanted.request
    spec = spec_for(request)
    if shared and spec.lock.packages != shared.lock.packages and not shared.moves_only_tvm(spec):
        # This TVM's own requirements have moved a package, which they may not need to.
        exact = [f"{f.name}=={f.version}" for f in shared.lock.packages if not is_lockstep(f.name)]
        return spec_for(request.replace(ceilings=(*request.ceilings, *exact)))
    return spec


def own_locks(case: Case) -> list[Lock]:
    """The locks in the case's folder."""
    return read_locks(case.path / LOCK_FILE) if case.path.is_dir() else []


def _if_it_applies(
    shared: EnvironmentSpec | None, resolved: ResolvedTrial
) -> EnvironmentSpec | None:
    """A wheel cannot run in the environment of a tree, nor a tree in that of a wheel."""
    return shared if shared and (shared.recipe is None) == resolved.tvm.is_wheel else None


def _ceilings(request: LockRequest, lockstep: bool) -> list[str]:
    return [spec for spec in request.ceilings if is_lockstep(package_name(spec)) == lockstep]


def _lock(resolved: ResolvedTrial, request: LockRequest, shared: EnvironmentSpec | None) -> Lock:
    trial, own = resolved.trial, own_locks(resolved.trial.case)
    is_as_written = resolved.at_own_tvm and trial.pins == Pins() and trial.device is None
    if shared:
        own.insert(0, shared.lock)
    elif own and is_as_written and not any(lock.fits(request) for lock in own):
        progress.notice(f"The lock of {trial.case.name} is out of date; `lab lock` renews it.")
    return lock_for(resolved.settings, request, own)
