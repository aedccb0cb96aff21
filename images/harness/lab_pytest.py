"""A plugin that reports each test. PYTEST_PLUGINS loads it, however pytest is started."""

import sys

import lab_events
import pytest


def pytest_addoption(parser):
    lab_events.report("tests")


def pytest_runtest_logstart(nodeid):
    lab_events.report("running", test=_name(nodeid))
    # Pytest has put its own handler for fatal signals ahead of lab's.
    getattr(sys, "lab_watch_crashes", int)()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    test, expected = _name(item.nodeid), hasattr(report, "wasxfail")
    if call.excinfo and (report.failed or expected):
        error, trace = call.excinfo.value, call.excinfo.tb
        lab_events.report_error("failed", error, trace, test=test, tolerated=not report.failed)
    elif report.failed:
        lab_events.report("failed", test=test, type="Failed", message=str(report.longrepr))
    elif report.skipped:
        _skipped(report)
    elif call.when == "call":
        lab_events.report("passed")
    if call.when == "teardown":
        lab_events.report("running", test=None)


def pytest_collectreport(report):
    if report.skipped:
        _skipped(report)


def pytest_exception_interact(call, report):
    """A file that fails while it is imported."""
    if getattr(call, "when", None) in ("collect", "memocollect"):
        error = call.excinfo.value
        if type(error).__name__ == "CollectError":
            error = error.__cause__ or error.__context__ or error
        lab_events.report_error("failed", error, error.__traceback__)


def _skipped(report):
    why = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
    lab_events.report("skipped", test=_name(report.nodeid), why=str(why))


def _name(nodeid):
    """Without its file, which has another name in a run than on the user's disk."""
    return nodeid.partition("::")[2].replace("::()", "") or None
