"""Reports each test of the outermost test runner. A runner inside a test is that test's affair."""

import linecache
import os

import lab_events

PLUGIN = "lab_pytest"
_running = []  # the runner whose test is under way, if there is one


def is_nested(runner):
    return bool(_running) and _running[0] is not runner


def begin(runner, test):
    _running[:] = [runner]
    load_plugin(False)
    lab_events.report("running", test=test)


def end():
    del _running[:]
    load_plugin(True)
    lab_events.report("running", test=None)


def load_plugin(wanted):
    """Set whether a pytest that starts from now on loads lab's plugin."""
    names = os.environ.pop("PYTEST_PLUGINS", "").split(",")
    names = [name for name in names if name not in ("", PLUGIN)] + [PLUGIN] * wanted
    if names:
        os.environ["PYTEST_PLUGINS"] = ",".join(names)


def describe(test, error, trace, expected=False):
    """The error of a test. Past the cap on errors, only its type."""
    described = lab_events.describe_once("test", error, trace, expected, test or "")
    return described or {"type": type(error).__name__, "message": ""}


def report(test, outcome, error=None, why=""):
    """`outcome` is one of pytest's: passed, failed, error, skipped, xfailed or xpassed."""
    lab_events.report("test", test=test, outcome=outcome, error=error, why=why)


def report_interrupt(error, trace):
    """Tell lab of a KeyboardInterrupt, unless the line that it came from raises one itself."""
    if type(error) is KeyboardInterrupt:
        file, line, _ = (lab_events.describe(error, trace)["frames"] or [("", 0, "")])[-1]
        if "interrupt" not in linecache.getline(file, line).lower():
            lab_events.report("interrupted")
