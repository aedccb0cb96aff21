"""The parent's side: hold one run to its limits, and leave none of its processes behind."""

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
# A longer gap between two looks at the script means that lab or the machine stood still.
_LONGEST_GAP = 1.0
_POLL_SECONDS = 0.1
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 1, 4, 36
_prctl = ctypes.CDLL(None).prctl


def take_charge():
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # Orphans stay ours, however they detach.
    _prctl(_PR_SET_DUMPABLE, 0)  # The script cannot reach our pipes through /proc.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGTERM, _leave)
    signal.signal(signal.SIGALRM, _leave)


def _leave(*_):
    lab_processes.kill_descendants()
    os._exit(1)


class Run:
    """Forks. The child gets `reports`, its ends of the pipes; the parent calls `watch`."""

    def __init__(self, request, answer):
        self._request = request
        self._output = lab_output.Output(request["watch"], self._new_errors, answer)
        self._events_read = 0
        self._oom_before = lab_processes.oom_counts()
        pipes = {name: os.pipe() for name in (*_REPORTS, "output")}
        self._seconds, self._looked = 0, time.monotonic()
        self._strays = []  # the statuses of processes that outlived their parents
        self._child = os.fork()
        self.is_child = self._child == 0
        for read, write in pipes.values():
            os.close(read if self.is_child else write)
        if self.is_child:
            self.reports = {name: write for name, (_, write) in pipes.items()}
            _become_script(self.reports.pop("output"), request)
        else:
            self._open = {read: name for name, (read, _) in pipes.items()}
            self._reports = {name: bytearray() for name in _REPORTS}

    def watch(self):
        limit, status, usage = self._wait()
        seconds = self._elapsed()
        self._strays += lab_processes.reap()
        lab_processes.kill_descendants()
        while self._open:
            self._read(None)
        output_cut = self._output.finish()
        signalled = os.WIFSIGNALED(status)
        oom = lab_processes.oom_cause(self._oom_before)
        strays = (os.WTERMSIG(stray) for stray in self._strays if os.WIFSIGNALED(stray))
        if self._request["enforce"]:
            # The cgroup is then the whole machine's, and the victim may be someone else.
            oom = oom and "machine-memory"
            if usage.ru_maxrss * 1024 > self._request["memory"]:  # between two looks
                limit = limit or "memory"
        end = {name: data.decode(errors="replace") for name, data in self._reports.items()}
        end.update(
            native=lab_native.frames(end["native"]) if signalled else [],
            signal=os.WTERMSIG(status) if signalled else None,
            code=None if signalled else os.WEXITSTATUS(status),
            limit=limit,
            oom=oom,
            strays=[x for x in strays if x in lab_hooks.FATAL and x != signal.SIGKILL],
            seconds=seconds,
            output_cut=output_cut,
            peak_memory=usage.ru_maxrss * 1024,
        )
        return end

    def _new_errors(self):
        """The errors that the script has caught since the last call."""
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
        now = time.monotonic()
        self._seconds += min(now - self._looked, _LONGEST_GAP)
        self._looked = now
        return self._seconds

    def _wait(self):
        limit, checked = None, 0
        # SIGCHLD writes to this pipe, so the end is seen at once even if strays hold the others.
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
            self._strays += [status] if pid else []
            self._read(0 if pid else _POLL_SECONDS, self._wake)
            if self._elapsed() - checked >= _POLL_SECONDS and not limit:
                checked = self._seconds
                limit = self._broken_limit()
                if limit:
                    self._stop(limit)

    def _broken_limit(self):
        if self._seconds > self._request["seconds"]:
            return "time"
        if self._request["enforce"]:  # There is no cgroup to do it.
            return lab_processes.broken_limit(self._request["memory"], self._request["processes"])
        return None

    def _stop(self, limit):
        if limit == "time":
            os.kill(self._child, STACK_SIGNAL)
            time.sleep(0.2)
        os.kill(self._child, signal.SIGKILL)

    def _read(self, timeout, wake=None):
        poller = select.poll()
        for descriptor in self._open:
            poller.register(descriptor, select.POLLIN)
        if wake is not None:
            poller.register(wake, select.POLLIN)
            poller.register(0, select.POLLIN)
        for descriptor, _ in poller.poll(None if timeout is None else timeout * 1000):
            data = os.read(descriptor, 1 << 16)
            name = self._open.get(descriptor)
            if descriptor == 0:  # Lab says nothing during a run, so it is gone.
                _leave()
            elif name and not data:
                os.close(descriptor)
                del self._open[descriptor]
            elif name == "output":
                self._output.add(data)
            elif name and len(self._reports[name]) < _MAX_REPORT:
                self._reports[name] += data


def _become_script(output, request):
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    _prctl(_PR_SET_DUMPABLE, 1)
    try:
        with open("/proc/self/oom_score_adj", "w") as file:
            file.write("1000")  # The kernel then takes the script rather than us.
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
