"""The local runtime's sandbox: a view of the host that holds its system folders and no more."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lab import progress

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys")
_SYSTEM_FILES = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/os-release")
_DEVELOPMENT = ("/usr/include", "/usr/local")  # what a hermetic job finds empty


@dataclass(frozen=True)
class View:
    readable: list[Path]
    writable: list[Path]
    work: Path  # these two are used where a folder of limited size cannot be had
    tmp: Path
    room: int | None
    gpus: bool
    hermetic: bool


def confine(view: View) -> tuple[list[str], str, str]:
    """The command to put before a job, and where the job then finds its work and tmp folders."""
    if not available():
        _warn()
        return [], str(view.work), str(view.tmp)
    argv = _isolation()
    for inside, folder in (("/tmp", view.tmp), ("/case", view.work)):
        if view.room and _works("--size", "4096", "--tmpfs", "/tmp"):
            argv += ["--size", str(view.room), "--tmpfs", inside]
        else:
            argv += ["--bind", str(folder), inside]
    for hidden in filter(os.path.isdir, _DEVELOPMENT) if view.hermetic else ():
        argv += ["--tmpfs", hidden]
    for path in view.readable:
        argv += ["--ro-bind", str(path), str(path)]
    for path in view.writable:
        argv += ["--bind", str(path), str(path)]
    # Under WSL one device stands for all cards.
    for device in (*Path("/dev").glob("nvidia*"), "/dev/dxg") if view.gpus else ():
        argv += ["--dev-bind-try", str(device), str(device)]
    return [*argv, "--remount-ro", "/", "--"], "/case", "/tmp"


def available() -> bool:
    """Containers and hardened hosts often forbid the namespaces that it needs."""
    return shutil.which("bwrap") is not None and _works()


def _isolation() -> list[str]:
    argv = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--unshare-user"]
    argv += ["--uid", "65534", "--gid", "65534", "--cap-drop", "ALL", "--die-with-parent"]
    argv += ["--proc", "/proc", "--dev", "/dev"]
    for path in (*_SYSTEM, *_SYSTEM_FILES):
        argv += ["--ro-bind-try", path, path]
    return argv


@cache
def _works(*options: str) -> bool:
    probe = [*_isolation(), *options, "/bin/sh", "-c", ":"]
    return subprocess.run(probe, capture_output=True, stdin=subprocess.DEVNULL).returncode == 0


@cache
def _warn() -> None:
    progress.notice(
        "bubblewrap is missing or not allowed here, so the script runs with your files and network."
    )
