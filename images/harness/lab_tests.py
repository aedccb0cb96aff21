"""Reports the tests of the outermost test runner, and ignores any runner started inside a test."""

import linecache
import os

import lab_events

PLUGIN = "lab_pytest"
_running = []  # the runner whose test is under way, if there is one


def is_nested(runner):
    """Return whether `runner` was started inside a test of another runner."""
    return bool(_running) and _running[0] is not runner


def begin(runner, test):
    _running[:] = [runner]
    set_plugin_enabled(False)
    lab_events.report("running", test=test)


def end():
    del _running[:]
    set_plugin_enabled(True)
    lab_events.report("running", test=None)


def set_plugin_enabled(enabled):
    """Set whether a pytest that starts from now on loads lab's plugin."""
    names = os.environ.pop("PYTEST_PLUGINS", "").split(",")
    names = [name for name in names if name not in ("", PLUGIN)] + [PLUGIN] * enabled
    if names:
        os.environ["PYTEST_PLUGINS"] = ",".join(names)


def describe(test, error, trace, expected=False):
    """Return a test's error as a dict. A duplicate, or an error over the cap, has only its type."""
    described = lab_events.describe_once("test", error, trace, expected, test or "")
    return described or {"type": type(error).__name__, "message": ""}


def report(test, outcome, error=None, why=""):
    """Report how a test ended: passed, failed, error, skipped, xfailed or xpassed."""
    lab_events.report("test", test=test, outcome=outcome, error=error, why=why)


def report_interrupt(error, trace):
    """Report a KeyboardInterrupt as external, unless the source line raised it deliberately."""
    if type(error) is KeyboardInterrupt:
        file, line, _ = (lab_events.describe(error, trace)["frames"] or [("", 0, "")])[-1]
        if "interrupt" not in linecache.getline(file, line).lower():
            lab_events.report("interrupted")
