"""The local runtime's bubblewrap sandbox, which shows a job only the host's system folders."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from lab import progress
from lab.runtime.protocol import Job

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys")
_SYSTEM_FILES = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/os-release")
_DEVELOPMENT = ("/usr/include", "/usr/local")  # These appear empty to a hermetic job.


def confine(
    job: Job, readable: list[Path], writable: list[Path], job_folders: dict[str, Path]
) -> list[str]:
    """Return the `bwrap` command prefix that sandboxes `job`, or [] if bubblewrap is unavailable.

    /tmp and the working folder are each a tmpfs of limited size. If the job has no such limit or
    bubblewrap is too old for one, the "tmp" and "work" entries of `job_folders` are mounted
    instead.
    """
    if not available():
        _warn_once()
        return []
    argv = _isolation()
    for inside, folder in (("/tmp", job_folders["tmp"]), ("/case", job_folders["work"])):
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
    # Under WSL, the single device /dev/dxg gives access to all GPUs.
    for device in (*Path("/dev").glob("nvidia*"), "/dev/dxg") if job.gpus else ():
        argv += ["--dev-bind-try", str(device), str(device)]
    return [*argv, "--remount-ro", "/", "--"]


def available() -> bool:
    """Return whether bubblewrap is installed and works here.

    Containers and hardened hosts often forbid the namespaces that it needs.
    """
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
    """Return whether bubblewrap can start a shell with these extra options."""
    probe = [*_isolation(), *options, "/bin/sh", "-c", ":"]
    return subprocess.run(probe, capture_output=True, stdin=subprocess.DEVNULL).returncode == 0


@cache
def _warn_once() -> None:
    progress.notice(
        "bubblewrap is missing or not allowed here, so the script runs with your files and network."
    )
