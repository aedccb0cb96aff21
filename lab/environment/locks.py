"""Find the lock for a request: the case's own lock, a cached lock, or a newly resolved lock."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from lab import state
from lab.case.load import LOCK_FILE
from lab.case.lock import Artifact, Lock, LockRequest, read_locks, write_locks
from lab.errors import InputError
from lab.settings import Settings


def lock_for(
    settings: Settings, request: LockRequest, own: Sequence[Lock] = (), refresh: bool = False
) -> Lock:
    """Return a lock that satisfies `request`, resolving it only if no stored lock fits.

    `own` lists the locks that the case ships. `refresh` ignores every stored lock and resolves
    again.
    """
    path = settings.home / "locks" / f"{state.digest(request.model_dump(mode='json'))}.json"
    if not refresh and (found := _first_fitting(own, request) or _cached(path)):
        return found
    with state.locked(settings.home, f"resolve-{path.stem}", "resolving these pins"):
        found = None if refresh else _cached(path) or _first_fitting(_bundled(), request)
        if not found:
            from lab.environment.resolve import resolve

            found = resolve(settings, request, partial(_toolchain, settings, own, refresh))
        write_locks(path, [found])
    return found


def _first_fitting(locks: Iterable[Lock], request: LockRequest) -> Lock | None:
    """Return a lock that fits `request`, preferring an exact match, or None if none fits."""
    fitting = sorted(
        (lock for lock in locks if lock.fits(request)), key=lambda lock: lock.request != request
    )
    return fitting[0].replace(request=request) if fitting else None


def _cached(path: Path) -> Lock | None:
    # This raises if the file has a newer format. A damaged file is only resolved again.
    state.read_json(path)
    with suppress(InputError):
        return next(iter(read_locks(path)), None)
    return None


def _bundled() -> Iterator[Lock]:
    for path in sorted(state.bundled("cases").glob(f"*/{LOCK_FILE}")):
        yield from read_locks(path)


def _toolchain(
    settings: Settings, own: Sequence[Lock], refresh: bool, specs: Sequence[str]
) -> tuple[Artifact, ...]:
    """Return the conda packages for `specs`, reusing an earlier solution unless `refresh` is set.

    Keeping one solution for each set of specs lets all the cases with those specs share one layer.
    """
    from lab.environment.solve_conda import solve_conda

    path = settings.home / "locks" / f"toolchain-{state.digest(specs)}.json"
    if not refresh:
        for lock in (*own, *_bundled()):
            if lock.toolchain_specs == tuple(specs):
                return lock.toolchain
        with suppress(KeyError, TypeError, ValueError):
            return tuple(Artifact(**file) for file in (state.read_json(path) or {})["files"])
    files = solve_conda(settings, specs)
    state.write_json(path, {"files": [file.model_dump() for file in files]})
    return files
