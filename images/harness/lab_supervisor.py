"""Supervises a run from the parent process: enforces its limits and kills leftover processes."""

import ctypes
import json
import os
import resource
import select
import signal
import sys
import time

import lab_hooks
import lab_native
import lab_output
import lab_processes
from lab_script import STACK_SIGNAL

_REPORTS = ("exception", "stack", "native", "coverage", "events")
_MAX_REPORT = 256 << 20
# A longer gap between two polls means that lab or the machine was suspended, so the excess does not
# count as run time.
_LONGEST_GAP = 1.0
_POLL_SECONDS = 0.1
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 1, 4, 36
_PR_SET_NAME = 15
_WANTS_COMPILER = 75  # the exit code that asks lab to install the compiler
_prctl = ctypes.CDLL(None).prctl


def become_supervisor():
    """Set up this process to adopt orphans, protect its pipes, and clean up when terminated."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # Orphans become our children, however they detach.
    _prctl(_PR_SET_DUMPABLE, 0)  # The script cannot reach our pipes through /proc.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGTERM, _kill_all_and_exit)
    signal.signal(signal.SIGALRM, _kill_all_and_exit)
    _prctl(_PR_SET_NAME, b"lab-harness")  # want_compiler.sh sends the signal to this name.
    signal.signal(signal.SIGURG, lambda *_: _kill_all_and_exit(code=_WANTS_COMPILER))


def _kill_all_and_exit(*_, code=1):
    lab_processes.kill_descendants()
    os._exit(code)


class Run:
    """One run of the script. Creating a Run forks the process.

    In the child, `is_child` is true and `reports` has the write ends of the report pipes. The
    parent calls `watch`.
    """

    def __init__(self, request, send):
        self._request = request
        self._output = lab_output.Output(request["watch"], self._new_errors, send)
        self._events_read = 0
        self._oom_before = lab_processes.oom_counts()
        pipes = {name: os.pipe() for name in (*_REPORTS, "output")}
        self._seconds, self._last_poll = 0, time.monotonic()
        self._orphan_statuses = []  # wait statuses of processes that outlived their parents
        self._child = os.fork()
        self.is_child = self._child == 0
        for read, write in pipes.values():
            os.close(read if self.is_child else write)
        if self.is_child:
            self.reports = {name: write for name, (_, write) in pipes.items()}
            _become_script(self.reports.pop("output"), request)
        else:
            self._open_pipes = {read: name for name, (read, _) in pipes.items()}
            self._reports = {name: bytearray() for name in _REPORTS}

    def watch(self):
        """Wait for the script to end, kill its leftover processes, and return the "end" message."""
        limit, status, usage = self._wait()
        seconds = self._elapsed()
        self._orphan_statuses += lab_processes.reap()
        lab_processes.kill_descendants()
        while self._open_pipes:
            self._read(None)
        output_cut = self._output.finish()
        signalled = os.WIFSIGNALED(status)
        oom = lab_processes.oom_cause(self._oom_before)
        orphan_signals = (
            os.WTERMSIG(orphan) for orphan in self._orphan_statuses if os.WIFSIGNALED(orphan)
        )
        if self._request["enforce"]:
            # The run has no cgroup of its own, so the killed process may be unrelated to it.
            oom = oom and "machine-memory"
            if usage.ru_maxrss * 1024 > self._request["memory"]:  # a peak between two polls
                limit = limit or "memory"
        end = {name: data.decode(errors="replace") for name, data in self._reports.items()}
        end.update(
            native=lab_native.frames(end["native"]) if signalled else [],
            signal=os.WTERMSIG(status) if signalled else None,
            code=None if signalled else os.WEXITSTATUS(status),
            limit=limit,
            oom=oom,
            strays=[x for x in orphan_signals if x in lab_hooks.FATAL and x != signal.SIGKILL],
            seconds=seconds,
            output_cut=output_cut,
            peak_memory=usage.ru_maxrss * 1024,
        )
        return end

    def _new_errors(self):
        """Yield the errors that the script has caught since the last call."""
        events = self._reports["events"]
        start, self._events_read = self._events_read, events.rfind(b"\n") + 1
        for line in events[start : self._events_read].splitlines():
            try:
                event = json.loads(line.decode())
                if event["event"] == "caught":
                    yield event
            except (ValueError, LookupError, TypeError):  # Two processes may write at once.
                continue

    def _elapsed(self):
        """Return the seconds that the script has run, not counting time spent suspended."""
        now = time.monotonic()
        self._seconds += min(now - self._last_poll, _LONGEST_GAP)
        self._last_poll = now
        return self._seconds

    def _wait(self):
        """Wait for the child while enforcing limits. Return (exceeded limit, status, rusage)."""
        limit, checked = None, 0
        # SIGCHLD writes to this pipe, so the child's exit is noticed at once even if orphans keep
        # the other pipes open.
        self._wake, waker = os.pipe2(os.O_NONBLOCK)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(waker)
        while True:
            pid, status, usage = os.wait4(-1, os.WNOHANG)
            if pid == self._child:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.close(waker)
                os.close(self._wake)
                return limit, status, usage
            self._orphan_statuses += [status] if pid else []
            self._read(0 if pid else _POLL_SECONDS, self._wake)
            if self._elapsed() - checked >= _POLL_SECONDS and not limit:
                checked = self._seconds
                limit = self._exceeded_limit()
                if limit:
                    self._stop(limit)

    def _exceeded_limit(self):
        if self._seconds > self._request["seconds"]:
            return "time"
        if self._request["enforce"]:  # No cgroup enforces these limits, so the harness must.
            return lab_processes.exceeded_limit(self._request["memory"], self._request["processes"])
        return None

    def _stop(self, limit):
        """Kill the child. On a timeout, first make it dump its Python stack."""
        if limit == "time":
            os.kill(self._child, STACK_SIGNAL)
            time.sleep(0.2)
        os.kill(self._child, signal.SIGKILL)

    def _read(self, timeout, wake=None):
        """Read what is available on the child's pipes, waiting up to `timeout` seconds."""
        poller = select.poll()
        for descriptor in self._open_pipes:
            poller.register(descriptor, select.POLLIN)
        if wake is not None:
            poller.register(wake, select.POLLIN)
            poller.register(0, select.POLLIN)
        for descriptor, _ in poller.poll(None if timeout is None else timeout * 1000):
            data = os.read(descriptor, 1 << 16)
            name = self._open_pipes.get(descriptor)
            if descriptor == 0:  # Lab sends nothing during a run, so it must have exited.
                _kill_all_and_exit()
            elif name and not data:
                os.close(descriptor)
                del self._open_pipes[descriptor]
            elif name == "output":
                self._output.add(data)
            elif name and len(self._reports[name]) < _MAX_REPORT:
                self._reports[name] += data


def _become_script(output, request):
    """Set up the forked child's session, signals, limits and standard streams for the script."""
    os.setsid()
    for number in (signal.SIGTERM, signal.SIGALRM, signal.SIGURG):
        signal.signal(number, signal.SIG_DFL)
    _prctl(_PR_SET_NAME, b"python")
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    _prctl(_PR_SET_DUMPABLE, 1)
    try:
        with open("/proc/self/oom_score_adj", "w") as file:
            file.write("1000")  # The OOM killer then picks the script, not the harness.
    except OSError:
        pass
    if request["enforce"]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (request["scratch"], request["scratch"]))
    nothing = os.open(os.devnull, os.O_RDONLY)
    for source, target in ((nothing, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    os.close(nothing)
    os.close(output)
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
