"""Reports what unittest's runners tell their result."""

import lab_events


def watch(result, wrap):
    def on(name, hook):
        @wrap(result, name)
        def _(original, self, *args, **options):
            hook(*args, **options)
            return original(self, *args, **options)

    on("startTestRun", lambda: lab_events.report("tests"))
    on("startTest", lambda test: lab_events.report("running", test=_name(test)))
    on("stopTest", lambda test: lab_events.report("running", test=None))
    on("addSuccess", lambda test: lab_events.report("passed"))
    on("addSkip", lambda test, reason: lab_events.report("skipped", test=_name(test), why=reason))
    on("addError", _failed)
    on("addFailure", _failed)
    on("addExpectedFailure", lambda test, err: _failed(test, err, tolerated=True))
    on("addSubTest", lambda test, subtest, err: err and _failed(subtest, err))


def _failed(test, err, tolerated=False):
    lab_events.report_error("failed", err[1], err[2], test=_name(test), tolerated=tolerated)


def _name(test):
    """As pytest would name it. A subtest has its parameters after that."""
    case = getattr(test, "test_case", test)
    if not hasattr(case, "_testMethodName"):  # a fixture of a class or a module
        return test.id().split()[0]
    return "%s::%s%s" % (type(case).__name__, case._testMethodName, test.id()[len(case.id()) :])
