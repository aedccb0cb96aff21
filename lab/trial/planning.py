"""From a trial to the spec that it runs on. Planning resolves pins, and installs nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from lab import progress
from lab.case.load import LOCK_FILE
from lab.case.lock import Lock, Request, read_locks
from lab.case.model import Pins, package_name
from lab.environment.constraints import Plan
from lab.environment.locks import lock_for
from lab.environment.source.options import SourceOptions
from lab.environment.spec import EnvironmentSpec
from lab.errors import ConflictError
from lab.project.quirks import is_lockstep
from lab.settings import Settings
from lab.trial.setup import Setup, set_up
from lab.trial.spec import Trial


def plan(trial: Trial, settings: Settings) -> EnvironmentSpec:
    setup = set_up(trial, settings)
    return spec_of(setup, request_of(setup))


def plan_range(trial: Trial, refs: Sequence[str], settings: Settings) -> EnvironmentSpec | None:
    """One spec, for `Trial.held`, that serves these TVMs and every commit between them.

    A pin that one of them cannot meet gives way for all. None if there is no such spec.
    """
    trial = replace(trial, held=None)
    for setup in _candidates([set_up(replace(trial, tvm=ref), settings) for ref in refs]):
        with suppress(ConflictError):
            spec = spec_of(setup, request_of(setup))
            others = (plan(replace(trial, tvm=ref, held=spec), settings) for ref in refs)
            if all(map(spec.moves_only_tvm, others)):
                return spec
    return None


def _candidates(ends: Sequence[Setup]) -> Iterator[Setup]:
    """Wheels try each one's own environment, newest first. Trees try what all of them need."""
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
            setup = set_up(replace(trial, source=source), settings)
            yield replace(
                setup, constraints=replace(setup.constraints, firm=trial.pins), at_own_tvm=False
            )


def request_of(setup: Setup) -> Plan:
    """A held spec gives all but TVM and the packages that are released in step with it."""
    own, held = setup.tvm.plan(setup.constraints), _held(setup)
    if held is None:
        return own
    request = held.lock.request
    ceilings = sorted([*_ceilings(request, lockstep=False), *_ceilings(own.request, lockstep=True)])
    moved = request.replace(tvm_wheel=own.request.tvm_wheel, ceilings=tuple(ceilings))
    return Plan(moved, held.deviations, held.toolchain)


def spec_of(setup: Setup, planned: Plan) -> EnvironmentSpec:
    def on(request: Request) -> EnvironmentSpec:
        lock = _lock(setup, request)
        name = setup.constraints.pins.base or setup.settings.base
        base = held.base if held else str(lock.base) if lock.pins_base(name) else name
        spec = setup.tvm.spec(base, lock, setup.constraints.pins)
        return replace(spec, toolchain=planned.toolchain, deviations=planned.deviations)

    held, request = _held(setup), planned.request
    spec = on(request)
    if held and spec.lock.packages != held.lock.packages and not held.moves_only_tvm(spec):
        # This TVM's own requirements have moved a package, which it may not need to.
        exact = [f"{f.name}=={f.version}" for f in held.lock.packages if not is_lockstep(f.name)]
        return on(request.replace(ceilings=(*request.ceilings, *exact)))
    return spec


def own_locks(trial: Trial) -> list[Lock]:
    if trial.locks is not None:
        return list(trial.locks)
    return read_locks(trial.case.path / LOCK_FILE) if trial.case.path.is_dir() else []


def _held(setup: Setup) -> EnvironmentSpec | None:
    """A wheel cannot run on the spec of a tree, nor a tree on that of a wheel."""
    held = setup.trial.held
    return held if held and (held.recipe is None) == setup.tvm.is_wheel else None


def _ceilings(request: Request, lockstep: bool) -> list[str]:
    return [spec for spec in request.ceilings if is_lockstep(package_name(spec)) == lockstep]


def _lock(setup: Setup, request: Request) -> Lock:
    trial, own, held = setup.trial, own_locks(setup.trial), _held(setup)
    if held:
        own.insert(0, held.lock)
    elif (
        own
        and setup.at_own_tvm
        and trial.pins == Pins()
        and trial.device is None
        and not any(lock.fits(request) for lock in own)
    ):
        progress.notice(f"The lock of {trial.case.name} is out of date; `lab lock` renews it.")
    return lock_for(setup.settings, request, own)
