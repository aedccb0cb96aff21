"""Finding the lock for a request: the case's own, one resolved before, or a new one."""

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
    """`own` are the locks that the case ships. `refresh` resolves anew, whatever is stored."""
    path = settings.home / "locks" / f"{state.digest(request.model_dump(mode='json'))}.json"
    if not refresh and (found := _fitting(own, request) or _remembered(path)):
        return found
    with state.locked(settings.home, f"resolve-{path.stem}", "resolving these pins"):
        found = None if refresh else _remembered(path) or _fitting(_bundled(), request)
        if not found:
            from lab.environment.resolve import resolve

            found = resolve(settings, request, partial(_toolchain, settings, own, refresh))
        write_locks(path, [found])
    return found


def _fitting(locks: Iterable[Lock], request: LockRequest) -> Lock | None:
    fitting = sorted(
        (lock for lock in locks if lock.fits(request)), key=lambda lock: lock.request != request
    )
    return fitting[0].replace(request=request) if fitting else None


def _remembered(path: Path) -> Lock | None:
    state.read_json(path)  # A newer format is an error, while damage only costs a new solve.
    with suppress(InputError):
        return next(iter(read_locks(path)), None)
    return None


def _bundled() -> Iterator[Lock]:
    for path in sorted(state.bundled("cases").glob(f"*/{LOCK_FILE}")):
        yield from read_locks(path)


def _toolchain(
    settings: Settings, own: Sequence[Lock], refresh: bool, specs: Sequence[str]
) -> tuple[Artifact, ...]:
    """One solution for each set of specs, so that whoever asks for it shares the layer."""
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
