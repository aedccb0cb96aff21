"""A plugin that reports how each test ended. PYTEST_PLUGINS loads it, however pytest is started.

It reports what pytest logs, so the last word of a plugin that reruns tests counts.
"""

import sys

import lab_events
import lab_tests
import pytest


def pytest_addoption(parser):
    lab_events.report("tests")


def pytest_configure(config):
    # Under pytest-xdist the workers' reports reach the controller, which speaks for them.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(ResultReporter())


def pytest_runtest_logstart(nodeid):
    # Pytest has put its own handler for fatal signals ahead of lab's.
    getattr(sys, "lab_watch_crashes", int)()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    """Only here is the exception at hand. The report carries it to where it is logged."""
    report = (yield).get_result()
    if call.excinfo and (report.failed or hasattr(report, "wasxfail")):
        error, trace = call.excinfo.value, call.excinfo.tb
        report.lab_error = lab_tests.describe(_name(item.nodeid), error, trace, not report.failed)


class ResultReporter:
    def pytest_runtest_logstart(self, nodeid):
        lab_tests.begin(self, _name(nodeid))

    def pytest_runtest_logfinish(self):
        lab_tests.end()

    def pytest_runtest_logreport(self, report):
        test, error = _name(report.nodeid), getattr(report, "lab_error", None)
        expected = getattr(report, "wasxfail", None)
        if report.failed:
            error = error or {"type": "Failed", "message": str(report.longrepr)[-20000:]}
            lab_tests.report(test, "failed" if report.when == "call" else "error", error)
        elif hasattr(report, "context") and report.when == "call":
            pass  # A subtest that did not fail leaves the outcome to its test.
        elif report.skipped and expected is None:
            lab_tests.report(test, "skipped", why=_why_skipped(report))
        elif report.skipped and (not error or error["type"] == "XFailed"):
            # Marked `run=False`, or stopped by `pytest.xfail()`: what would fail was never tried.
            lab_tests.report(test, "skipped", why=expected)
        elif report.skipped:
            lab_tests.report(test, "xfailed", error)
        elif report.passed and report.when == "call":
            lab_tests.report(test, "passed" if expected is None else "xpassed")

    def pytest_collectreport(self, report):
        if report.skipped:
            lab_tests.report(_name(report.nodeid), "skipped", why=_why_skipped(report))

    def pytest_exception_interact(self, call, report):
        """A file that fails while it is imported."""
        if getattr(call, "when", None) in ("collect", "memocollect"):
            error = call.excinfo.value
            if type(error).__name__ == "CollectError":
                error = error.__cause__ or error.__context__ or error
            lab_tests.report(None, "error", lab_events.describe(error, error.__traceback__))

    def pytest_keyboard_interrupt(self, excinfo):
        lab_tests.report_interrupt(excinfo.value, excinfo.tb)


def _why_skipped(report):
    return str(report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr)


def _name(nodeid):
    """Without its file, which may have another name in a run than on the user's disk."""
    return nodeid.partition("::")[2].replace("::()", "") or None
