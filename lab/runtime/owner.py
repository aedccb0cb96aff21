"""Track what this process has started, to stop it on interrupt or clean it up after a kill."""

import atexit
import fcntl
import math
import signal
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lab import state

TOKEN = uuid.uuid4().hex[:12]
_ALIVE = "alive"
_USES_ENGINE = "docker"
_TICK = 0.25

_mutex = threading.Lock()
_claimed: set[Path] = set()
_stoppers: set[Callable[[], None]] = set()
_interrupted = threading.Event()


def claim(home: Path, uses_engine: bool = False) -> Path:
    """Return this process's temporary folder, creating and locking it on first use.

    The kernel holds the lock for as long as the process lives, which lets other lab processes
    detect a dead owner. `uses_engine` records that this process may leave containers behind.
    """
    folder = home / "tmp" / TOKEN
    with _mutex:
        if folder not in _claimed:
            folder.mkdir(parents=True, exist_ok=True)
            # Lock the file before renaming it, or another lab could see it unlocked and remove it.
            alive = (folder / "starting").open("w")
            fcntl.flock(alive, fcntl.LOCK_EX)
            (folder / "starting").rename(folder / _ALIVE)
            atexit.register(_release, folder, alive.close)
            _claimed.add(folder)
    if uses_engine:
        (folder / _USES_ENGINE).touch()
    return folder


def _release(folder: Path, unlock: Callable[[], None]) -> None:
    # If a container could not be removed, the folder stays so that the next lab process retries.
    if not (folder / "leftovers").exists():
        state.remove_tree(folder)
    unlock()


def note_leftovers(home: Path) -> None:
    """Record that a container could not be removed, so that a later lab process removes it."""
    with suppress(OSError):
        (claim(home) / "leftovers").touch()


def clean_up_dead_processes(
    home: Path, remove_containers: Callable[[str], None] | None = None
) -> None:
    """Remove the temporary folders and the containers that killed lab processes left behind.

    Without `remove_containers`, the folders of processes that used the engine are kept for later.
    """
    claim(home)
    for alive in _other_lock_files(home):
        with suppress(OSError), alive.open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if (alive.parent / _USES_ENGINE).exists():
                if remove_containers is None:
                    continue
                remove_containers(alive.parent.name)
            state.remove_tree(alive.parent)


def busy_since(home: Path) -> float:
    """Return the start time of the oldest other running lab process that uses `home`.

    Return infinity if there is no such process.
    """
    starts = [math.inf]
    for alive in _other_lock_files(home):
        with suppress(FileNotFoundError), alive.open("r+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                starts.append(alive.stat().st_mtime)
    return min(starts)


def _other_lock_files(home: Path) -> list[Path]:
    """Return the lock files of all other lab processes, whether they are alive or dead."""
    return [alive for alive in (home / "tmp").glob(f"*/{_ALIVE}") if alive.parent.name != TOKEN]


@contextmanager
def scratch(home: Path) -> Iterator[Path]:
    """Yield a temporary folder under `home`, and remove it afterwards.

    If this process is killed, the next lab process removes the folder.
    """
    folder = Path(tempfile.mkdtemp(dir=claim(home)))
    try:
        yield folder
    finally:
        state.remove_tree(folder)


@contextmanager
def stoppable(stop: Callable[[], None]) -> Iterator[None]:
    """Register `stop`, so that `interrupt` can end this block from another thread.

    The block then raises KeyboardInterrupt, as it would for Ctrl-C.
    """
    with _mutex:
        _stoppers.add(stop)
    try:
        check_interrupt()
        yield
    finally:
        with _mutex:
            _stoppers.discard(stop)
        check_interrupt()


def check_interrupt() -> None:
    """Raise KeyboardInterrupt if an `interrupt` block is active in any thread."""
    if _interrupted.is_set():
        raise KeyboardInterrupt


@contextmanager
def interrupt() -> Iterator[None]:
    """Stop every job of every thread, and refuse new ones until the block ends."""
    _interrupted.set()
    try:
        with _mutex:
            stoppers = list(_stoppers)
        for stop in stoppers:
            stop()
        yield
    finally:
        _interrupted.clear()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Defer Ctrl-C and SIGTERM until the block ends.

    An interrupt could otherwise leak a container that is half created or half removed.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    deferred: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: deferred.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if deferred:
            signal.raise_signal(deferred[0])


@contextmanager
def deadline(
    seconds: float | None, stop: Callable[[], None], expired: threading.Event
) -> Iterator[None]:
    """Set `expired` and call `stop` if the block takes longer than `seconds` (None: no limit).

    Time during which lab is suspended, as by Ctrl-Z, does not count, since lab cannot read the
    job's output then.
    """
    ended = threading.Event()

    def watch(left: float) -> None:
        while left > 0:
            began = time.monotonic()
            if ended.wait(min(left, _TICK)):
                return
            left -= min(time.monotonic() - began, 2 * _TICK)
        expired.set()
        stop()

    if seconds is not None:
        threading.Thread(target=watch, args=(seconds,), daemon=True).start()
    try:
        yield
    finally:
        ended.set()
