"""Turns a trial into a plan, by resolving its pins and base image. Nothing is installed here."""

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
from lab.environment.wheel import WheelTvm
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
    """Make every decision about a trial and return the plan. Raise `Skipped` if it cannot run here.

    If `shared` is given, the trial uses that environment with only TVM replaced.
    """
    return plan_resolved(resolve_trial(trial, settings or load_settings()), shared)


def plan_resolved(
    resolved: ResolvedTrial, shared: EnvironmentSpec | None = None, to_run: bool = True
) -> Plan:
    """Return the plan for a trial whose TVM and variant are already resolved.

    If `to_run` is true, problems that would stop the run are checked first, since that is cheap.
    """
    settings, setup = resolved.settings, resolved.setup
    if to_run:
        check_case(setup)
    wanted = _requirements(resolved, shared)
    # A pull request or a fork is untrusted code, even when the case ships with lab.
    is_release = isinstance(resolved.tvm, WheelTvm) and resolved.tvm.overlay is None
    is_upstream = is_release or (resolved.at_pinned_tvm and settings.repo is None)
    trusted = setup.case.bundled and is_upstream and not setup.trial.patch
    runtime = None if settings.scheduler else open_runtime(settings, trusted)
    if to_run and runtime:
        usable_gpus(setup, wanted.request, runtime, settings)
    spec = _spec(resolved, wanted, shared)
    if (patch := setup.trial.patch) and not patch.needs_compile:
        from lab.environment.patching import with_patch

        spec = with_patch(settings, spec, patch, f"TVM {setup.ref[:10]}")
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
    """Return the spec that `plan` would choose, but without `system`, which needs an engine."""
    resolved = resolve_trial(trial, settings)
    return _spec(resolved, _requirements(resolved, shared), shared)


def shared_environment(
    trial: Trial, refs: Sequence[str], settings: Settings
) -> EnvironmentSpec | None:
    """Return one environment that works for all `refs` and every commit between them, or None.

    A pin that one of these TVMs cannot meet is replaced for all of them.
    """
    for resolved in _shared_candidates(
        [resolve_trial(replace(trial, tvm=x), settings) for x in refs]
    ):
        with suppress(ConflictError):
            spec = _spec(resolved, resolved.requirements(), None)
            others = (draft_spec(replace(trial, tvm=ref), settings, spec) for ref in refs)
            if all(map(spec.differs_only_in_tvm, others)):
                return spec
    return None


def _shared_candidates(ends: Sequence[ResolvedTrial]) -> Iterator[ResolvedTrial]:
    """Yield the resolved trials whose environment might work for all the TVMs in `ends`.

    If all are wheels, each is a candidate, newest first. If all are source builds, the only
    candidate is the newest, with a toolchain that builds them all. A mixture has no candidate.
    """
    ends = sorted(ends, key=lambda end: str(end.tvm.date), reverse=True)
    newest = ends[0]
    if all(end.tvm.is_wheel for end in ends):
        yield from ends
    elif not any(end.tvm.is_wheel for end in ends):
        from lab.project.repository import Repository
        from lab.project.toolchains import shared_toolchain

        trial, settings = newest.trial, newest.settings
        repository = Repository.for_refs(settings, *(str(end.trial.tvm) for end in ends))
        commits = [repository.resolve(end.tvm.ref).hash for end in ends]
        if toolchain := shared_toolchain(repository, commits):
            source = replace(trial.source or SourceOptions(), toolchain=toolchain)
            resolved = resolve_trial(replace(trial, source=source), settings)
            constraints = replace(resolved.constraints, binding=trial.pins)
            yield replace(resolved, constraints=constraints, at_pinned_tvm=False)


def _requirements(resolved: ResolvedTrial, shared: EnvironmentSpec | None) -> Requirements:
    """Return what the trial requires of its environment.

    A `shared` environment determines everything except TVM and the packages that are released in
    lockstep with TVM.
    """
    own, shared = resolved.requirements(), _shared_if_compatible(shared, resolved)
    if shared is None:
        return own
    request = shared.lock.request
    ceilings = sorted([*_ceilings(request, lockstep=False), *_ceilings(own.request, lockstep=True)])
    moved = request.replace(tvm_wheel=own.request.tvm_wheel, ceilings=tuple(ceilings))
    return Requirements(moved, shared.deviations, shared.toolchain)


def _spec(
    resolved: ResolvedTrial, wanted: Requirements, shared: EnvironmentSpec | None
) -> EnvironmentSpec:
    """Lock the requirements and return the spec, keeping `shared`'s versions if possible."""

    def spec_for(request: LockRequest) -> EnvironmentSpec:
        lock = _lock(resolved, request, shared)
        name = resolved.constraints.pins.base or resolved.settings.base
        base = shared.base if shared else str(lock.base) if lock.pins_base(name) else name
        spec = resolved.tvm.spec(base, lock, resolved.constraints.pins)
        return replace(spec, toolchain=wanted.toolchain, deviations=wanted.deviations)

    shared, request = _shared_if_compatible(shared, resolved), wanted.request
    spec = spec_for(request)
    if (
        shared
        and spec.lock.packages != shared.lock.packages
        and not shared.differs_only_in_tvm(spec)
    ):
        # This TVM's requirements changed a package's version, perhaps needlessly, so resolve again
        # with the shared versions as bounds.
        exact = [f"{f.name}=={f.version}" for f in shared.lock.packages if not is_lockstep(f.name)]
        return spec_for(request.replace(ceilings=(*request.ceilings, *exact)))
    return spec


def stored_locks(case: Case) -> list[Lock]:
    """Return the locks stored in the case's folder. A bare script or model has none."""
    return read_locks(case.path / LOCK_FILE) if case.path.is_dir() else []


def _shared_if_compatible(
    shared: EnvironmentSpec | None, resolved: ResolvedTrial
) -> EnvironmentSpec | None:
    """Return `shared` if it and the trial agree on wheel versus source build, or else None."""
    return shared if shared and (shared.recipe is None) == resolved.tvm.is_wheel else None


def _ceilings(request: LockRequest, lockstep: bool) -> list[str]:
    return [spec for spec in request.ceilings if is_lockstep(package_name(spec)) == lockstep]


def _lock(resolved: ResolvedTrial, request: LockRequest, shared: EnvironmentSpec | None) -> Lock:
    """Return a lock for `request`, reusing the shared environment's or the case's if one fits."""
    trial, own = resolved.trial, stored_locks(resolved.trial.case)
    is_as_written = resolved.at_pinned_tvm and trial.pins == Pins() and trial.device is None
    if shared:
        own.insert(0, shared.lock)
    elif own and is_as_written and not any(lock.fits(request) for lock in own):
        progress.notice(f"The lock of {trial.case.name} is out of date; `lab lock` renews it.")
    return lock_for(resolved.settings, request, own)
