"""Sends events from the script's processes to the supervisor, as one line of JSON each.

A loop may catch millions of errors, so the number of reported errors is capped. Errors that match
the signature have a separate cap, so other errors cannot crowd them out.
"""

import collections
import json
import os
import re
import sys

_PIPE_VARIABLE, _SIGNATURE_VARIABLE = "LAB_EVENTS", "LAB_SIGNATURE"
_HARNESS = os.path.dirname(os.path.abspath(__file__))
_MAX_MESSAGE = 20000
_MAX_FRAMES = 200
_MAX_ERRORS = 1000
# Past _MAX_ERRORS, an error is reported only if it differs from all others in more than numbers.
_MAX_UNUSUAL_ERRORS = 2000
_pipes = []
_signature = json.loads(os.environ.get(_SIGNATURE_VARIABLE, "{}"))
_reported = collections.defaultdict(set)


def connect(pipe, signature):
    """Make this process, and the processes that it starts, send their events to `pipe`."""
    _pipes.append(pipe)
    _signature.update(signature)
    os.environ[_PIPE_VARIABLE] = "/proc/%d/fd/%d" % (os.getpid(), pipe)
    os.environ[_SIGNATURE_VARIABLE] = json.dumps(signature)


def report(event, **details):
    """Send one event to the supervisor. Nothing is sent before a run has begun."""
    line = ("\n" + json.dumps(dict(details, event=event)) + "\n").encode()
    try:
        if not _pipes and _PIPE_VARIABLE in os.environ:
            _pipes.append(os.open(os.environ[_PIPE_VARIABLE], os.O_WRONLY))
        for pipe in _pipes:
            os.write(pipe, line)
    except OSError:  # The script has closed the pipe, which must not make it fail.
        pass


def report_error(event, error, trace, **details):
    """Report a caught error or a thread's error, unless it is a duplicate or over the cap."""
    described = describe_once(event, error, trace, details.get("tolerated", False))
    if described:
        report(event, **dict(details, **described))


def describe_once(event, error, trace, tolerated, test=None):
    """Return an error's type, message and frames, or None if it is a duplicate or over the cap."""
    message = _message_of(error)
    wanted = _matches_signature(error, message, test)
    location = (trace.tb_frame.f_code.co_filename, trace.tb_lineno) if trace else None
    locations = (location, *_locations_in(trace)[-1:])
    budget = (event, tolerated, wanted)
    errors, shapes = _reported[budget, "errors"], _reported[budget, "shapes"]
    key = hash((type(error), str(locations), message, test, _caller_of(trace)))
    shape = hash((type(error), str(locations), re.sub(r"\d+", "", message[:1000])))
    is_unusual = shape not in shapes and len(shapes) < _MAX_UNUSUAL_ERRORS
    if key in errors or (len(errors) >= _MAX_ERRORS and not is_unusual):
        return None
    errors.add(key)
    shapes.add(shape)
    return dict(describe(error, trace), wanted=wanted)


def _caller_of(trace):
    caller = trace and trace.tb_frame.f_back
    return caller and caller.f_lineno


def _matches_signature(error, message, test):
    """Return whether an error matches the signature's type, message and test.

    Lab checks the signature's other fields itself.
    """
    return bool(
        _signature
        and type(error).__name__ in (_signature["types"] or [type(error).__name__])
        and (test is None or _signature["test"] in test)
        and _search_message(message)
    )


def _search_message(message):
    # Lab cleans a message before matching it. This message is raw, so the pattern may start
    # anywhere.
    pattern = re.sub(r"^\^", "", _signature.get("message", ""))
    try:
        return re.search(pattern, message, re.MULTILINE)
    except re.error:  # The pattern may use syntax that only lab's newer Python supports.
        return re.match("", message)


def _message_of(error):
    try:
        return str(error)
    except Exception:
        return "(its message cannot be printed)"


def describe(error, trace):
    """Return the error's type, message and frames as a dict that can be sent as JSON."""
    locations = (_callers(trace.tb_frame.f_back) if trace else []) + _locations_in(trace)
    message = _shortened(_message_of(error))
    return {"type": type(error).__name__, "message": message, "frames": _trimmed_frames(locations)}


def _shortened(message):
    """Shorten a long message to its start, its end, and the part that the signature matches."""
    if len(message) <= _MAX_MESSAGE:
        return message
    half = _MAX_MESSAGE // 2
    parts, found = [message[:half], message[-half:]], _search_message(message)
    if found and found.end() > half and found.start() < len(message) - half:
        start = max(message.rfind("\n", 0, found.start()) + 1, found.start() - half)
        parts.insert(1, message[start : found.end() + half][: 100 * _MAX_MESSAGE])
    return "\n...\n".join(parts)


def stack():
    """Return the frames of the current thread, outermost first."""
    return _trimmed_frames(_callers(sys._getframe()))


def _location(frame, line):
    return frame.f_code.co_filename, line, frame.f_code.co_name


def _locations_in(trace):
    locations = []
    while trace:
        locations.append(_location(trace.tb_frame, trace.tb_lineno))
        trace = trace.tb_next
    return locations


def _callers(frame):
    locations = []
    while frame:
        locations.append(_location(frame, frame.f_lineno))
        frame = frame.f_back
    return locations[::-1]


def _trimmed_frames(locations):
    """Drop the harness's own frames, and remove repeated frames from the middle of a deep stack."""
    rows = [location for location in locations if os.path.dirname(location[0]) != _HARNESS]
    if len(rows) <= _MAX_FRAMES:
        return rows
    half = _MAX_FRAMES // 2
    return [*rows[:half], *collections.OrderedDict.fromkeys(rows[half:-half]), *rows[-half:]]
