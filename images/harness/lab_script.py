"""Runs the script in the forked child as `python repro.py` would, and records how it fails."""

import ctypes
import faulthandler
import json
import os
import signal
import sys
import types

import lab_caught
import lab_events
import lab_tests

# This signal requests a dump of the Python stack. It is a real-time signal, because scripts use the
# ordinary ones themselves.
STACK_SIGNAL = signal.SIGRTMIN + 9
_LOADED_AT_START = {
    "__main__",
    "abc",
    "codecs",
    "encodings",
    "io",
    "os",
    "site",
    "stat",
    *sys.builtin_module_names,
}


def preload(modules):
    """Import modules before the fork, so that each run does not have to.

    Errors are ignored here, because the run will hit them again and report them.
    """
    for name in modules:
        try:
            __import__(name)
        except Exception:
            continue


class CrashWatch:
    """An import hook that keeps lab's fatal-signal handler ahead of those of TVM and LLVM.

    It finds no modules. It reinstalls the handler on every import, because an import usually
    follows the loading of a native library.
    """

    def __init__(self, library, report):
        self._arm = sys.lab_watch_crashes = lambda: library.lab_watch(report, STACK_SIGNAL)
        self._arm()

    def find_spec(self, *_):
        self._arm()


def record_calls(report):
    """Write to the pipe `report` each TVM file in which a function is called outside an import."""
    seen = set()
    marker = os.sep + "tvm" + os.sep

    def on_event(frame, event, _):
        name = frame.f_code.co_filename
        if event != "call" or name in seen or marker not in name or _is_in_import(frame):
            return
        seen.add(name)
        os.write(report, os.fsencode(name) + b"\n")

    sys.setprofile(on_event)


def record_lines(report):
    """Write to the pipe `report` each line of TVM's Python that runs outside an import."""
    lines_by_code = {}
    marker = os.sep + "tvm" + os.sep

    def on_line(frame, event, _):
        seen = lines_by_code[frame.f_code]
        if frame.f_lineno not in seen:
            seen.add(frame.f_lineno)
            entry = "{}:{}\n".format(frame.f_code.co_filename, frame.f_lineno)
            os.write(report, os.fsencode(entry))
        return on_line

    def on_call(frame, event, _):
        if frame.f_code not in lines_by_code:
            if marker not in frame.f_code.co_filename or _is_in_import(frame):
                return None
            lines_by_code[frame.f_code] = set()
        return on_line

    sys.settrace(on_call)


def _is_in_import(frame):
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _modules_in(folder):
    """Return the names of the modules and packages that can be imported from `folder`."""
    names = os.listdir(folder)
    packages = {x for x in names if os.path.isfile(os.path.join(folder, x, "__init__.py"))}
    return packages | {name[:-3] for name in names if name.endswith(".py")}


def _put_first_on_path(folder):
    """Make imports search `folder` first, as plain Python does for a script's folder.

    A file in `folder` shadows even a module that the harness has already imported.
    """
    sys.path[0] = folder
    sys.path_importer_cache.clear()
    hidden = _modules_in(folder) - _LOADED_AT_START
    for name in [name for name in sys.modules if name.partition(".")[0] in hidden]:
        del sys.modules[name]


def _load_pytest_plugin():
    harness = os.path.dirname(os.path.abspath(__file__))
    sys.path.append(harness)
    os.environ["PYTHONPATH"] = ":".join(filter(None, (os.environ.get("PYTHONPATH"), harness)))
    lab_tests.set_plugin_enabled(True)


def _execute(request, script):
    """Run the request's command, which is what follows `python`, with `script` as `__main__`."""
    first, *arguments = request["command"]
    if first == "-m":
        import runpy

        sys.argv = arguments
        _put_first_on_path(os.getcwd())
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
        return
    path = script.__file__ = os.path.abspath(first)
    sys.argv = [path, *arguments]
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    _put_first_on_path(os.path.dirname(path))
    exec(code, script.__dict__)


def run(request, reports):
    """Install crash and error reporting, run the script, and exit with the script's status."""
    script = types.ModuleType("__main__")
    script.__builtins__ = sys.modules["builtins"]
    sys.modules["lab_main"], sys.modules["__main__"] = sys.modules["__main__"], script
    # This setting applies after the interpreter has shut down, when a library's destructor may
    # still crash.
    signal.signal(STACK_SIGNAL, signal.SIG_IGN)
    faulthandler.register(STACK_SIGNAL, reports["stack"], all_threads=True)
    library = ctypes.PyDLL(os.path.join(os.environ["LAB_TOOLCHAIN"], "lib/liblab_crash.so"))
    sys.meta_path.insert(0, CrashWatch(library, reports["native"]))
    lab_events.connect(reports["events"], request["signature"])
    if request["watch_caught"] and not request["trace_lines"]:  # Each needs Python's one tracer.
        lab_caught.install(library)
    _load_pytest_plugin()
    script_pid = os.getpid()
    try:
        if request["coverage"]:
            record_calls(reports["coverage"])
        if request["trace_lines"]:
            record_lines(reports["coverage"])
        _execute(request, script)
        status = 0
    except SystemExit as exit_request:
        status = exit_request.code
    except BaseException as error:
        sys.setprofile(None)
        trace = error.__traceback__
        if os.getpid() == script_pid:  # A process that the script forked must not report.
            lab_tests.report_interrupt(error, trace)
            os.write(reports["exception"], json.dumps(lab_events.describe(error, trace)).encode())
        while trace and trace.tb_frame.f_globals.get("__name__") == __name__:
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        status = 1
    if os.getpid() == script_pid:
        lab_events.report("finished")
    if request["skip_shutdown"] and (status is None or isinstance(status, int)):
        os._exit(status or 0)
    sys.exit(status)
