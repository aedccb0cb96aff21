"""What the script's processes tell the supervisor while they run: a line of JSON for each event.

A loop may catch millions of errors, so their number is capped. Errors that fit the signature have
a cap of their own, and no number of others can crowd them out.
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
_MAX_UNUSUAL_ERRORS = 2000  # beyond those, errors that differ from all others in more than numbers
_pipes = []
_signature = json.loads(os.environ.get(_SIGNATURE_VARIABLE, "{}"))
_reported = collections.defaultdict(set)


def connect(pipe, signature):
    """From now on this process reports, and so do those that it starts."""
    _pipes.append(pipe)
    _signature.update(signature)
    os.environ[_PIPE_VARIABLE] = "/proc/%d/fd/%d" % (os.getpid(), pipe)
    os.environ[_SIGNATURE_VARIABLE] = json.dumps(signature)


def report(event, **details):
    line = ("\n" + json.dumps(dict(details, event=event)) + "\n").encode()
    try:
        if not _pipes and _PIPE_VARIABLE in os.environ:
            _pipes.append(os.open(os.environ[_PIPE_VARIABLE], os.O_WRONLY))
        for pipe in _pipes:
            os.write(pipe, line)
    except OSError:  # The script has closed it, and must not fail for that.
        pass


def report_error(event, error, trace, **details):
    """Report an error of a thread or a caught one, unless it is a repeat or past the cap."""
    described = describe_once(event, error, trace, details.get("tolerated", False))
    if described:
        report(event, **dict(details, **described))


def describe_once(event, error, trace, tolerated, test=None):
    """Like `describe`, but None for an error that is a repeat or past the cap."""
    message = _message_of(error)
    wanted = _fits_signature(error, message, test)
    place = (trace.tb_frame.f_code.co_filename, trace.tb_lineno) if trace else None
    places = (place, *_places_in(trace)[-1:])
    budget = (event, tolerated, wanted)
    errors, shapes = _reported[budget, "errors"], _reported[budget, "shapes"]
    key = hash((type(error), str(places), message, test, _caller_of(trace)))
    shape = hash((type(error), str(places), re.sub(r"\d+", "", message[:1000])))
    is_unusual = shape not in shapes and len(shapes) < _MAX_UNUSUAL_ERRORS
    if key in errors or (len(errors) >= _MAX_ERRORS and not is_unusual):
        return None
    errors.add(key)
    shapes.add(shape)
    return dict(describe(error, trace), wanted=wanted)


def _caller_of(trace):
    caller = trace and trace.tb_frame.f_back
    return caller and caller.f_lineno


def _fits_signature(error, message, test):
    """As far as its type, its message and its test tell. Lab itself checks the rest."""
    return bool(
        _signature
        and type(error).__name__ in (_signature["types"] or [type(error).__name__])
        and (test is None or _signature["test"] in test)
        and _search_message(message)
    )


def _search_message(message):
    # Lab matches a message that it has cleaned, so here the pattern may start anywhere.
    pattern = re.sub(r"^\^", "", _signature.get("message", ""))
    try:
        return re.search(pattern, message, re.MULTILINE)
    except re.error:  # Lab's own Python may be newer than this one, and know more syntax.
        return re.match("", message)


def _message_of(error):
    try:
        return str(error)
    except Exception:
        return "(its message cannot be printed)"


def describe(error, trace):
    """The error's type, message and frames, as plain data."""
    places = (_callers(trace.tb_frame.f_back) if trace else []) + _places_in(trace)
    message = _shortened(_message_of(error))
    return {"type": type(error).__name__, "message": message, "frames": _rows(places)}


def _shortened(message):
    """Its start, its end, and the lines between them that the signature's pattern matches."""
    if len(message) <= _MAX_MESSAGE:
        return message
    half = _MAX_MESSAGE // 2
    parts, found = [message[:half], message[-half:]], _search_message(message)
    if found and found.end() > half and found.start() < len(message) - half:
        start = max(message.rfind("\n", 0, found.start()) + 1, found.start() - half)
        parts.insert(1, message[start : found.end() + half][: 100 * _MAX_MESSAGE])
    return "\n...\n".join(parts)


def stack():
    """The frames of this thread, outermost first."""
    return _rows(_callers(sys._getframe()))


def _place(frame, line):
    return frame.f_code.co_filename, line, frame.f_code.co_name


def _places_in(trace):
    places = []
    while trace:
        places.append(_place(trace.tb_frame, trace.tb_lineno))
        trace = trace.tb_next
    return places


def _callers(frame):
    places = []
    while frame:
        places.append(_place(frame, frame.f_lineno))
        frame = frame.f_back
    return places[::-1]


def _rows(places):
    """Of a deep stack, both ends and each distinct place between them."""
    rows = [place for place in places if os.path.dirname(place[0]) != _HARNESS]
    if len(rows) <= _MAX_FRAMES:
        return rows
    half = _MAX_FRAMES // 2
    return [*rows[:half], *collections.OrderedDict.fromkeys(rows[half:-half]), *rows[-half:]]
