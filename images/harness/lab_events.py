"""What the script's processes tell the supervisor while they run: a line of JSON for each event."""

import json
import os
import sys

_VARIABLE = "LAB_EVENTS"
_HARNESS = os.path.dirname(os.path.abspath(__file__))
_MAX_MESSAGE = 20000
_MAX_FRAMES = 200
_MAX_FAILURES = 1000  # of each kind, since a loop may catch millions
_pipes = []
_seen = {}


def connect(pipe):
    """From now on this process reports, and so do those that it starts."""
    _pipes.append(pipe)
    os.environ[_VARIABLE] = "/proc/%d/fd/%d" % (os.getpid(), pipe)


def report(event, **details):
    line = ("\n" + json.dumps(dict(details, event=event)) + "\n").encode()
    try:
        if not _pipes and _VARIABLE in os.environ:
            _pipes.append(os.open(os.environ[_VARIABLE], os.O_WRONLY))
        for pipe in _pipes:
            os.write(pipe, line)
    except OSError:  # The script has closed it, and must not fail for that.
        pass


def report_error(event, error, trace, **details):
    """Once for each place and message."""
    seen = _seen.setdefault((event, details.get("tolerated")), set())
    if len(seen) < _MAX_FAILURES:
        details.update(describe(error, trace))
        key = hash(repr(sorted(details.items())))
        if key not in seen:
            seen.add(key)
            report(event, **details)


def describe(error, trace):
    try:
        message = str(error)
    except Exception:
        message = "(its message cannot be printed)"
    if len(message) > _MAX_MESSAGE:
        message = message[: _MAX_MESSAGE // 2] + "\n...\n" + message[-_MAX_MESSAGE // 2 :]
    places = _callers(trace.tb_frame.f_back) if trace else []
    while trace:
        places.append((trace.tb_frame, trace.tb_lineno))
        trace = trace.tb_next
    return {"type": type(error).__name__, "message": message, "frames": _rows(places)}


def stack():
    """The frames of this thread, outermost first."""
    return _rows(_callers(sys._getframe()))


def _callers(frame):
    places = []
    while frame:
        places.append((frame, frame.f_lineno))
        frame = frame.f_back
    return places[::-1]


def _rows(places):
    rows = [[frame.f_code.co_filename, line, frame.f_code.co_name] for frame, line in places]
    rows = [row for row in rows if os.path.dirname(row[0]) != _HARNESS]
    half = _MAX_FRAMES // 2
    return rows if len(rows) <= _MAX_FRAMES else rows[:half] + rows[-half:]
