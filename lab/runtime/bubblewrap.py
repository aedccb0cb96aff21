"""The local runtime's sandbox: a view of the host that holds its system folders and no more."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from lab import progress
from lab.runtime.protocol import Job

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys")
_SYSTEM_FILES = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/os-release")
_DEVELOPMENT = ("/usr/include", "/usr/local")  # what a hermetic job finds empty


def confine(
    job: Job, readable: list[Path], writable: list[Path], own: dict[str, Path]
) -> list[str]:
    """The command to put before a job; none if there is no sandbox.

    The job's `own` work and tmp folders serve where one of limited size cannot be had.
    """
    if not available():
        _warn()
        return []
    argv = _isolation()
    for inside, folder in (("/tmp", own["tmp"]), ("/case", own["work"])):
        if job.limits.scratch and _works("--size", "4096", "--tmpfs", "/tmp"):
            argv += ["--size", str(job.limits.scratch), "--tmpfs", inside]
        else:
            argv += ["--bind", str(folder), inside]
    for hidden in filter(os.path.isdir, _DEVELOPMENT) if job.hermetic else ():
        argv += ["--tmpfs", hidden]
    for path in readable:
        argv += ["--ro-bind", str(path), str(path)]
    for path in writable:
        argv += ["--bind", str(path), str(path)]
    # Under WSL one device stands for all cards.
    for device in (*Path("/dev").glob("nvidia*"), "/dev/dxg") if job.gpus else ():
        argv += ["--dev-bind-try", str(device), str(device)]
    return [*argv, "--remount-ro", "/", "--"]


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
