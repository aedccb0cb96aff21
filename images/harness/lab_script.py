"""The child's side: run the script as `python repro.py` would, and record how it fails."""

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

# Asks for the Python stack. A real-time signal, since scripts use the others themselves.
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
    """Import before the fork, so that each run need not. A failure shows in the run itself."""
    for name in modules:
        try:
            __import__(name)
        except Exception:
            continue


class CrashWatch:
    """Keeps lab's handler for fatal signals ahead of those that TVM and LLVM install.

    It poses as an import finder because an import is what follows the loading of a library.
    """

    def __init__(self, library, report):
        self._arm = sys.lab_watch_crashes = lambda: library.lab_watch(report, STACK_SIGNAL)
        self._arm()

    def find_spec(self, *_):
        self._arm()


def record_calls(report):
    """Write down each file of TVM in which a function is called, other than by an import."""
    seen = set()
    marker = os.sep + "tvm" + os.sep

    def on_event(frame, event, _):
        name = frame.f_code.co_filename
        if event != "call" or name in seen or marker not in name:
            return
        while frame.f_back:
            frame = frame.f_back
            if frame.f_code.co_filename.startswith("<frozen importlib"):
                return
        seen.add(name)
        os.write(report, os.fsencode(name) + b"\n")

    sys.setprofile(on_event)


def _own_modules(folder):
    """The names that an import finds in the script's folder, before it looks anywhere else."""
    names = os.listdir(folder)
    packages = {x for x in names if os.path.isfile(os.path.join(folder, x, "__init__.py"))}
    return packages | {name[:-3] for name in names if name.endswith(".py")}


def _look_in_first(folder):
    """As under plain Python, a file in `folder` hides even a module that the harness has used."""
    sys.path[0] = folder
    sys.path_importer_cache.clear()
    hidden = _own_modules(folder) - _LOADED_AT_START
    for name in [name for name in sys.modules if name.partition(".")[0] in hidden]:
        del sys.modules[name]


def _load_pytest_plugin():
    harness = os.path.dirname(os.path.abspath(__file__))
    sys.path.append(harness)
    os.environ["PYTHONPATH"] = ":".join(filter(None, (os.environ.get("PYTHONPATH"), harness)))
    lab_tests.load_plugin(True)


def _execute(request, script):
    """The request's command is what follows `python` on a command line."""
    first, *arguments = request["command"]
    if first == "-m":
        import runpy

        sys.argv = arguments
        _look_in_first(os.getcwd())
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
        return
    path = script.__file__ = os.path.abspath(first)
    sys.argv = [path, *arguments]
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    _look_in_first(os.path.dirname(path))
    exec(code, script.__dict__)


def run(request, reports):
    script = types.ModuleType("__main__")
    script.__builtins__ = sys.modules["builtins"]
    sys.modules["lab_main"], sys.modules["__main__"] = sys.modules["__main__"], script
    # What is left once the interpreter has shut down, when a library's destructor may yet crash.
    signal.signal(STACK_SIGNAL, signal.SIG_IGN)
    faulthandler.register(STACK_SIGNAL, reports["stack"], all_threads=True)
    library = ctypes.PyDLL(os.path.join(os.environ["LAB_TOOLCHAIN"], "lib/liblab_crash.so"))
    sys.meta_path.insert(0, CrashWatch(library, reports["native"]))
    lab_events.connect(reports["events"], request["signature"])
    if request["watch_caught"]:
        lab_caught.install(library)
    _load_pytest_plugin()
    own = os.getpid()
    try:
        if request["coverage"]:
            record_calls(reports["coverage"])
        _execute(request, script)
        status = 0
    except SystemExit as leaving:
        status = leaving.code
    except BaseException as error:
        sys.setprofile(None)
        trace = error.__traceback__
        if os.getpid() == own:  # not a process that the script forked
            lab_tests.report_interrupt(error, trace)
            os.write(reports["exception"], json.dumps(lab_events.describe(error, trace)).encode())
        while trace and trace.tb_frame.f_globals.get("__name__") == __name__:
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        status = 1
    if os.getpid() == own:
        lab_events.report("finished")
    if request["skip_shutdown"] and (status is None or isinstance(status, int)):
        os._exit(status or 0)
    sys.exit(status)
