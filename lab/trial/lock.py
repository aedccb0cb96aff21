"""Resolves a lock for every variant of a case, using each variant's own pins."""

from pathlib import Path

from lab.case.load import LOCK_FILE
from lab.case.lock import Lock, LockRequest, write_locks
from lab.case.model import Case
from lab.case.variants import variant_names
from lab.environment.locks import lock_for
from lab.runtime.bases import recorded_digest
from lab.settings import Settings
from lab.trial.model import Trial
from lab.trial.planning import stored_locks
from lab.trial.resolving import resolve_trial


def lock_case(settings: Settings, case: Case, refresh: bool) -> tuple[Path | None, dict[str, Lock]]:
    """Lock every variant of a case, and return the lock file's path and the locks by variant.

    The path is None for a bare script, which has no folder for a lock file. `refresh` resolves the
    pins again instead of reusing the case's existing locks.
    """
    own = [] if refresh else stored_locks(case)
    distinct: dict[LockRequest, Lock] = {}
    locks = {}
    for name in variant_names(case):
        resolved = resolve_trial(Trial(case, variant=name), settings)
        request = resolved.requirements().request
        if request not in distinct:
            lock = lock_for(settings, request, own, refresh)
            image = resolved.constraints.pins.base or settings.base
            base = lock.base if lock.pins_base(image) else recorded_digest(settings.home, image)
            distinct[request] = lock.replace(base=base)
        locks[name] = distinct[request]
    if not case.path.is_dir():
        return None, locks
    write_locks(case.path / LOCK_FILE, distinct.values())
    return case.path / LOCK_FILE, locks
