"""Reports how each unittest test ended, by hooking the methods of `TestResult`."""

import lab_events
import lab_tests


def watch(result_class, wrap):
    def on(name, hook):
        @wrap(result_class, name)
        def _(original, result, *args, **options):
            if not lab_tests.is_nested(result):
                hook(result, *args, **options)
            return original(result, *args, **options)

    on("startTestRun", lambda _: lab_events.report("tests"))
    on("startTest", lambda result, test: lab_tests.begin(result, _test_name(test)))
    on("stopTest", lambda _, test: lab_tests.end())
    on("addSuccess", lambda _, test: lab_tests.report(_test_name(test), "passed"))
    on(
        "addSkip",
        lambda _, test, reason: lab_tests.report(_test_name(test), "skipped", why=str(reason)),
    )
    on("addError", lambda _, test, err: _report_error(test, err, "failed"))
    on("addFailure", lambda _, test, err: _report_error(test, err, "failed"))
    on("addExpectedFailure", lambda _, test, err: _report_error(test, err, "xfailed"))
    on("addSubTest", lambda _, test, subtest, err: err and _report_error(subtest, err, "failed"))
    on("addUnexpectedSuccess", _passed_unexpectedly)


def _report_error(test, err, outcome):
    error = lab_tests.describe(_test_name(test), err[1], err[2], expected=outcome == "xfailed")
    lab_tests.report(_test_name(test), outcome, error)


def _passed_unexpectedly(result, test):
    lab_tests.report(
        _test_name(test), "failed", {"type": "Failed", "message": "Unexpected success"}
    )


def _test_name(test):
    """Return a unittest test's name in pytest's format, followed by any subtest parameters."""
    case = getattr(test, "test_case", test)
    if not hasattr(case, "_testMethodName"):  # a fixture of a class or a module
        return test.id().split()[0]
    return "%s::%s%s" % (type(case).__name__, case._testMethodName, test.id()[len(case.id()) :])
