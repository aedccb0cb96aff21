"""Hooks the standard library to report failures in tests, threads, workers and network calls.

The script's main thread may never see these failures. A module is hooked only when the script
imports it, so a script pays only for what it uses.
"""

import errno
import functools
import os
import signal
import sys
import types
from importlib.machinery import PathFinder

import lab_caught
import lab_events
import lab_unittest

# Death by one of these signals is a failure. Any other signal is a request to exit.
FATAL = {getattr(signal, "SIG" + name) for name in ("SEGV", "BUS", "ILL", "FPE", "ABRT", "KILL")}
_TERMINATION_SIGNALS = [
    getattr(signal, "SIG" + name) for name in ("HUP", "INT", "QUIT", "KILL", "TERM")
]
_killed_by_script = set()


def wrap(owner, name):
    """Return a decorator that replaces `owner.name` with the decorated function.

    The function receives the original attribute as its first argument.
    """

    def replace(function):
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*args, **options):
            return function(original, *args, **options)

        if isinstance(owner, types.ModuleType):
            wrapper.__module__ = owner.__name__  # Pickle looks the function up in this module.
        setattr(owner, name, wrapper)

    return replace


def install():
    """Install the hooks, which must happen before any module is preloaded.

    The hooks report nothing until a run has begun.
    """
    _watch_workers()
    for name in _HOOKS.keys() & sys.modules.keys():
        _HOOKS[name](sys.modules[name])
    sys.meta_path.insert(0, _HookOnImport())


class _HookOnImport:
    """An import finder that hooks each standard module in `_HOOKS` as soon as it is imported."""

    def find_spec(self, name, path=None, target=None):
        spec = PathFinder.find_spec(name, path) if name in _HOOKS else None
        if not spec or not (spec.origin or "").startswith(os.path.dirname(os.__file__)):
            return None

        @wrap(spec.loader, "exec_module")
        def _(execute, module):
            execute(module)
            _HOOKS[name](module)

        return spec


def _watch_threads(threading):
    @wrap(threading.Thread, "start")
    def _(start, thread):
        @wrap(thread, "run")
        def _(run):
            lab_caught.watch_this_thread()
            try:
                run()
            except Exception as error:
                lab_events.report_error("thread", error, error.__traceback__)
                raise
            finally:
                vars(thread).pop("run", None)

        start(thread)


def _report_worker_death(pid, number):
    """Report a child process that died of a fatal signal, unless the script itself killed it."""
    if number in FATAL and not (number == signal.SIGKILL and pid in _killed_by_script):
        lab_events.report("worker", signal=number, frames=lab_events.stack())


def _report_own_signal(number):
    """Report a termination signal that the script sends to itself.

    This lets lab distinguish a script that ends itself from one that is killed from outside.
    """
    if number in _TERMINATION_SIGNALS:
        lab_events.report("own-signal", signal=int(number))


def _watch_workers():
    def wait_and_report(wait, *args):
        found = wait(*args)
        if found[0] and os.WIFSIGNALED(found[1]):
            _report_worker_death(found[0], os.WTERMSIG(found[1]))
        return found

    def kill(send, pid, number):
        if number == signal.SIGKILL:
            _killed_by_script.add(abs(pid))
        if isinstance(pid, int) and abs(pid) in (0, 1, os.getpid(), os.getsid(0)):
            _report_own_signal(number)
        return send(pid, number)

    def signal_self(send, *args):
        _report_own_signal(args[-1] if args else None)
        return send(*args)

    for name in {"raise_signal", "pthread_kill"} & set(dir(signal)):
        wrap(signal, name)(signal_self)

    for name, hook in (
        ("wait", wait_and_report),
        ("waitpid", wait_and_report),
        ("kill", kill),
        ("killpg", kill),
    ):
        wrap(os, name)(hook)

    @wrap(os, "system")
    def _(system, *args, **options):
        status = system(*args, **options)
        if os.WIFSIGNALED(status):
            _report_worker_death(None, os.WTERMSIG(status))
        return status


def _watch_fork_server(module):
    """Hook multiprocessing's fork server to report workers that die of a signal.

    The hooks on `os.wait` miss these workers, because they are the server's children and their
    status arrives through a pipe.
    """

    @wrap(module.Popen, "poll")
    def _(poll, worker, *args, **options):
        was_running = worker.returncode is None
        code = poll(worker, *args, **options)
        if was_running and code:
            _report_worker_death(worker.pid, -code)
        return code


def _watch_network(socket):
    def call_and_report(host, port, call, *args, **options):
        try:
            return call(*args, **options)
        except OSError as error:
            if isinstance(error, socket.gaierror) or error.errno == errno.ENETUNREACH:
                name = host.decode() if isinstance(host, bytes) else str(host)
                if name not in ("localhost", socket.gethostname()) and not _has_network():
                    address = _url_of(name) or name + (":%s" % port if port else "")
                    lab_events.report("network", address=address, frames=lab_events.stack())
            raise

    @wrap(socket, "getaddrinfo")
    def _(look_up, host, port, *args, **options):
        return call_and_report(host, port, look_up, host, port, *args, **options)

    @wrap(socket, "gethostbyname")
    def _(look_up, host):
        return call_and_report(host, None, look_up, host)

    @wrap(socket.socket, "connect")
    def _(connect, self, address):
        host, port = address[:2] if isinstance(address, tuple) else (address, None)
        return call_and_report(host, port, connect, self, address)


def _has_network():
    """Return whether the run has a network, as in the local runtime without bubblewrap."""
    try:
        with open("/proc/net/route") as routes:
            return len(routes.readlines()) > 1
    except OSError:
        return False


def _url_of(host):
    """Return the URL that is being fetched from `host`, or None if it cannot be found.

    A socket knows only the host, so this searches the local variables of the calling frames.
    """
    frame = sys._getframe()
    while frame:
        for name in ("url", "fullurl"):
            if name in frame.f_code.co_varnames:
                url = frame.f_locals.get(name)
                url = getattr(url, "full_url", url)
                if isinstance(url, str) and "://" in url and host in url:
                    return url
        frame = frame.f_back
    return None


_HOOKS = {
    "threading": _watch_threads,
    "multiprocessing.popen_forkserver": _watch_fork_server,
    "socket": _watch_network,
    "unittest.result": lambda module: lab_unittest.watch(module.TestResult, wrap),
}
