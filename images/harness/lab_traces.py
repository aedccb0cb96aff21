"""Finds what a run has left in its container, which could change how the next run there ends."""

import os
import shutil
import stat

_SHARED_FOLDERS = ("/dev/shm", "/dev/mqueue")
# A closed TCP socket keeps its port for a minute, and System V objects outlive their processes.
_TABLES = ("net/tcp", "net/tcp6", "sysvipc/shm", "sysvipc/sem", "sysvipc/msg")


class Traces:
    """Remembers the container's state, to restore or compare it after a run."""

    def __init__(self):
        self._work, self._home = os.environ["LAB_WORK"], os.environ["HOME"]
        self._home_names = os.listdir(self._home)
        self._state = self._read_state()

    def erase(self):
        """Remove the files that the run has added. Return whether nothing else is left of it."""
        try:
            empty_folder(self._work)
            empty_folder(self._home, self._home_names)
            return not os.listdir(self._work) and self._read_state() == self._state
        except OSError:
            return False

    def _read_state(self):
        state = {self._work: _describe(self._work)}
        for top in (self._home, os.environ["LAB_INPUT"], *_SHARED_FOLDERS):
            for folder, folders, files in os.walk(top):
                paths = [folder, *(os.path.join(folder, name) for name in folders + files)]
                state.update((path, _describe(path)) for path in paths)
        for path in filter(os.path.exists, ("/proc/" + name for name in _TABLES)):
            with open(path, "rb") as table:
                state[path] = table.read()
        return state


def _describe(path):
    try:
        facts = os.lstat(path)
    except OSError:
        return None
    return facts.st_mode if stat.S_ISDIR(facts.st_mode) else (facts.st_ino, facts.st_ctime_ns)


def empty_folder(folder, kept=()):
    for name in set(os.listdir(folder)) - set(kept):
        path = os.path.join(folder, name)
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path, ignore_errors=True)
        else:
            os.remove(path)
