"""A pytest plugin that reports how each test ended.

PYTEST_PLUGINS loads it, however pytest is started. It reports what pytest logs, so if another
plugin reruns tests, that plugin's final result counts.
"""

import sys

import lab_events
import lab_tests
import pytest


def pytest_addoption(parser):
    lab_events.report("tests")


def pytest_configure(config):
    # Under pytest-xdist only the controller reports, since it receives the workers' results.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(ResultReporter())


def pytest_runtest_logstart(nodeid):
    # Pytest has installed its own handler for fatal signals, so put lab's back in front.
    getattr(sys, "lab_watch_crashes", int)()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    """Attach a test's exception to its report, since the logging hook has no access to it."""
    report = (yield).get_result()
    if call.excinfo and (report.failed or hasattr(report, "wasxfail")):
        error, trace = call.excinfo.value, call.excinfo.tb
        report.lab_error = lab_tests.describe(
            _test_name(item.nodeid), error, trace, not report.failed
        )


class ResultReporter:
    def pytest_runtest_logstart(self, nodeid):
        lab_tests.begin(self, _test_name(nodeid))

    def pytest_runtest_logfinish(self):
        lab_tests.end()

    def pytest_runtest_logreport(self, report):
        test, error = _test_name(report.nodeid), getattr(report, "lab_error", None)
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
            lab_tests.report(_test_name(report.nodeid), "skipped", why=_why_skipped(report))

    def pytest_exception_interact(self, call, report):
        """Report an error raised while pytest imports a test file."""
        if getattr(call, "when", None) in ("collect", "memocollect"):
            error = call.excinfo.value
            if type(error).__name__ == "CollectError":
                error = error.__cause__ or error.__context__ or error
            lab_tests.report(None, "error", lab_events.describe(error, error.__traceback__))

    def pytest_keyboard_interrupt(self, excinfo):
        lab_tests.report_interrupt(excinfo.value, excinfo.tb)


def _why_skipped(report):
    return str(report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr)


def _test_name(nodeid):
    """Return a pytest node ID without its file, or None if the ID names only a file.

    The file may have a different name in a run than on the user's disk.
    """
    return nodeid.partition("::")[2].replace("::()", "") or None
