"""The script's processes and their memory, as /proc and the cgroup tell them."""

import os
import signal


def _read(path):
    try:
        with open(path) as file:
            return file.read()
    except (OSError, UnicodeDecodeError):
        return ""


def _descendants():
    """The resident bytes of each process under this one."""
    children = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open("/proc/%s/stat" % pid, "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
            children.setdefault(int(fields[1]), []).append((int(pid), int(fields[21])))
        except (OSError, IndexError):
            continue
    found, waiting = {}, [os.getpid()]
    while waiting:
        for pid, pages in children.get(waiting.pop(), ()):
            found[pid] = pages * os.sysconf("SC_PAGE_SIZE")
            waiting.append(pid)
    return found


def _own_share(pid, resident):
    for line in _read("/proc/%d/smaps_rollup" % pid).splitlines():
        if line.startswith("Pss:"):
            return int(line.split()[1]) * 1024
    return resident


def broken_limit(memory, processes):
    found = _descendants()
    if len(found) > processes:
        return "processes"
    # Resident sizes count shared pages many times, so they only say when to look closer.
    if sum(found.values()) > memory and sum(_own_share(*item) for item in found.items()) > memory:
        return "memory"
    return None


def reap():
    """The statuses of the processes that have ended, and that nobody has waited for."""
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
        # Stopped first, since each death would make room for another fork.
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in found:
                try:
                    os.kill(pid, number)
                except ProcessLookupError:
                    continue


def oom_counts():
    """How often the kernel has killed in this cgroup, and how often the cgroup was full."""
    root = "/sys/fs/cgroup/"
    text = _read(root + "memory.events") or _read(root + "memory/memory.oom_control")
    counts = dict(line.split() for line in text.splitlines())
    full = counts.get("oom") or (
        _read(root + "memory/memory.failcnt") + _read(root + "memory/memory.memsw.failcnt")
    )
    return int(counts.get("oom_kill", 0)), full


def oom_cause(before):
    """Whose memory ran out, if the kernel has killed since `before`: the run's or the machine's."""
    kills, full = oom_counts()
    if kills == before[0]:
        return None
    return "memory" if full != before[1] else "machine-memory"
