"""Reports how each test ended, from what unittest's runners tell their `TestResult`."""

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
    on("startTest", lambda result, test: lab_tests.begin(result, _name(test)))
    on("stopTest", lambda _, test: lab_tests.end())
    on("addSuccess", lambda _, test: lab_tests.report(_name(test), "passed"))
    on("addSkip", lambda _, test, reason: lab_tests.report(_name(test), "skipped", why=str(reason)))
    on("addError", lambda _, test, err: _raised(test, err, "failed"))
    on("addFailure", lambda _, test, err: _raised(test, err, "failed"))
    on("addExpectedFailure", lambda _, test, err: _raised(test, err, "xfailed"))
    on("addSubTest", lambda _, test, subtest, err: err and _raised(subtest, err, "failed"))
    on("addUnexpectedSuccess", _passed_unexpectedly)


def _raised(test, err, outcome):
    error = lab_tests.describe(_name(test), err[1], err[2], expected=outcome == "xfailed")
    lab_tests.report(_name(test), outcome, error)


def _passed_unexpectedly(result, test):
    lab_tests.report(_name(test), "failed", {"type": "Failed", "message": "Unexpected success"})


def _name(test):
    """As pytest would name it. A subtest has its parameters after that."""
    case = getattr(test, "test_case", test)
    if not hasattr(case, "_testMethodName"):  # a fixture of a class or a module
        return test.id().split()[0]
    return "%s::%s%s" % (type(case).__name__, case._testMethodName, test.id()[len(case.id()) :])
