"""Inspects and kills the script's processes, and reads their memory use from /proc and cgroups."""

import os
import signal


def _read(path):
    try:
        with open(path) as file:
            return file.read()
    except (OSError, UnicodeDecodeError):
        return ""


def _descendants():
    """Return the resident size in bytes of each descendant of this process, keyed by PID."""
    children = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open("/proc/%s/stat" % pid, "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
            children.setdefault(int(fields[1]), []).append((int(pid), int(fields[21])))
        except (OSError, IndexError):
            continue
    found, pending = {}, [os.getpid()]
    while pending:
        for pid, pages in children.get(pending.pop(), ()):
            found[pid] = pages * os.sysconf("SC_PAGE_SIZE")
            pending.append(pid)
    return found


def _proportional_size(pid, resident):
    """Return a process's proportional set size (PSS) in bytes, falling back to `resident`."""
    for line in _read("/proc/%d/smaps_rollup" % pid).splitlines():
        if line.startswith("Pss:"):
            return int(line.split()[1]) * 1024
    return resident


def exceeded_limit(memory, processes):
    """Return "processes" or "memory" if the script's processes exceed that limit, or else None."""
    found = _descendants()
    if len(found) > processes:
        return "processes"
    # Resident sizes count shared pages many times, so they serve only as a cheap first check.
    if (
        sum(found.values()) > memory
        and sum(_proportional_size(*item) for item in found.items()) > memory
    ):
        return "memory"
    return None


def reap():
    """Reap every child that has ended, without blocking, and return their wait statuses."""
    statuses = []
    try:
        while True:
            pid, status = os.wait4(-1, os.WNOHANG)[:2]
            if not pid:
                return statuses
            statuses.append(status)
    except ChildProcessError:
        return statuses


def kill_descendants():
    while True:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        found = _descendants()
        # All are stopped before any is killed, since each death would make room for another fork.
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in found:
                try:
                    os.kill(pid, number)
                except ProcessLookupError:
                    continue


def oom_counts():
    """Return this cgroup's counters for OOM kills and for reaching its memory limit."""
    root = "/sys/fs/cgroup/"
    text = _read(root + "memory.events") or _read(root + "memory/memory.oom_control")
    counts = dict(line.split() for line in text.splitlines())
    full = counts.get("oom") or (
        _read(root + "memory/memory.failcnt") + _read(root + "memory/memory.memsw.failcnt")
    )
    return int(counts.get("oom_kill", 0)), full


def oom_cause(before):
    """Return why the kernel has OOM-killed a process since the counts `before`, or None.

    "memory" means that the run reached its own limit, and "machine-memory" that the machine ran
    out.
    """
    kills, full = oom_counts()
    if kills == before[0]:
        return None
    return "memory" if full != before[1] else "machine-memory"
