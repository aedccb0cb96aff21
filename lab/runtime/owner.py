"""What this process has started, so that it can be stopped now or cleared away after a kill."""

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
    """This process's own folder. The kernel holds a lock on it for as long as the process lives."""
    folder = home / "tmp" / TOKEN
    with _mutex:
        if folder not in _claimed:
            folder.mkdir(parents=True, exist_ok=True)
            # Locked before it gets its name, so that no one sees it unlocked and clears it.
            alive = (folder / "starting").open("w")
            fcntl.flock(alive, fcntl.LOCK_EX)
            (folder / "starting").rename(folder / _ALIVE)
            atexit.register(_release, folder, alive.close)
            _claimed.add(folder)
    if uses_engine:
        (folder / _USES_ENGINE).touch()
    return folder


def _release(folder: Path, unlock: Callable[[], None]) -> None:
    # The folder is how the next lab learns of a container that could not be removed.
    if not (folder / "leftovers").exists():
        state.remove_tree(folder)
    unlock()


def note_leftovers(home: Path) -> None:
    with suppress(OSError):
        (claim(home) / "leftovers").touch()


def clear_dead(home: Path, remove_containers: Callable[[str], None] | None = None) -> None:
    """Remove what killed labs left. With no engine at hand, leave those that had containers."""
    claim(home)
    for alive in _others(home):
        with suppress(OSError), alive.open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if (alive.parent / _USES_ENGINE).exists():
                if remove_containers is None:
                    continue
                remove_containers(alive.parent.name)
            state.remove_tree(alive.parent)


def busy_since(home: Path) -> float:
    """When the oldest other lab that is at work in this state began; infinity if there is none."""
    starts = [math.inf]
    for alive in _others(home):
        with suppress(FileNotFoundError), alive.open("r+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                starts.append(alive.stat().st_mtime)
    return min(starts)


def _others(home: Path) -> list[Path]:
    return [alive for alive in (home / "tmp").glob(f"*/{_ALIVE}") if alive.parent.name != TOKEN]


@contextmanager
def scratch(home: Path) -> Iterator[Path]:
    """A temporary folder on the state's own disk, which no kill leaves behind for good."""
    folder = Path(tempfile.mkdtemp(dir=claim(home)))
    try:
        yield folder
    finally:
        state.remove_tree(folder)


@contextmanager
def stoppable(stop: Callable[[], None]) -> Iterator[None]:
    """Let `interrupt` end this block from another thread, as Ctrl-C would."""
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
    """Hold back Ctrl-C, which would otherwise lose a container half made or half removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: held.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])


@contextmanager
def deadline(
    seconds: float | None, stop: Callable[[], None], expired: threading.Event
) -> Iterator[None]:
    """Set `expired` and call `stop` if the block takes longer.

    Time for which lab was stopped, as by Ctrl-Z, does not count: it could not read the answer.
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
