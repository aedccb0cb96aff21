"""Matches a signature against an outcome, and derives a signature from an outcome."""

import re
from collections.abc import Iterable, Sequence

from lab.case.model import Signature
from lab.outcome.describe import ANY_NUMBER, MASKS, NUMPY_LAYOUT, one_line, readable
from lab.outcome.model import Frame, Outcome
from lab.outcome.printed import without_quoted_source

_NUMBER = r"-?\d+(?:\.\d+)*(?:e[-+]?\d+)?"
# The parts of a message that differ between two runs of one bug. Each group's name selects the
# pattern that replaces it.
_VOLATILE = re.compile(
    r"(?P<secret>\$\{\w+\}|(?<=://)\*\*\*(?=@))"  # the placeholder of a hidden private value
    r"|(?P<address>\b0x[0-9a-fA-F]+\b)"
    r"|(?P<path>(?<![\w/])(?:~?/)?(?:[\w.+@-]+/)+[\w+@-]+\.\w+|(?<![\w/])(?:/[\w.+@-]+){2,})"
    r"|(?P<hash>\b(?=\d*[a-df])(?=[a-f]*\d)[0-9a-f]{7,}\b)"
    # A number that starts a word may have units, as in 1m30.5s. One that ends a name is part of it.
    rf"|(?P<number>(?<![\w.])(?:(?>{_NUMBER})(?:[^\W\d_]{{1,3}}(?>{_NUMBER}))*|-?(?:nan|inf)\b))"
)
_SPECIAL = re.compile(r"[\\.^$*+?{}\[\]|()]")
_MAX_HEADLINE = 240
_INTRODUCTORY_LINE = re.compile(r":$|An error occurred in the schedule primitive")


def mismatch(signature: Signature, outcome: Outcome, output: str | None) -> str | None:
    """Return a description of the first way `outcome` differs from `signature`, or None on a match.

    If `output` is None, the signature's `output` pattern is not checked.
    """
    if outcome.kind != signature.kind and (signature.kind or outcome.kind in ("timeout", "oom")):
        return f"the outcome is {outcome.kind}, not {signature.kind or 'the reported one'}"
    if outcome.kind == "ok" and not signature.output:
        return "it did not fail"
    if signature.types and outcome.type not in signature.types:
        return f"the type is {outcome.type or 'none'}, not {' or '.join(signature.types)}"
    if signature.test and not signature.matches_test(outcome.test):
        return f"it fails in {outcome.test or 'no test'}, not in {signature.test}"
    if signature.origin and signature.origin != outcome.origin:
        return f"its origin is {outcome.origin or 'the main thread'}, not {signature.origin}"
    if signature.message and not _message_matches(signature.message, outcome):
        return f"the message does not match {readable(signature.message)}"
    if signature.output and output is not None and not _output_matches(signature.output, output):
        return f"the output does not match {readable(signature.output)}"
    if missing := _first_missing_frame(signature.frames, outcome.frames):
        exiting = ", since it died only after the script had finished" * outcome.at_exit
        return f"the frame {missing} is missing{exiting}"
    if signature.statement and not _statement_matches(signature.statement, outcome.statement or ""):
        return f"it fails at a statement other than `{one_line(signature.statement)}`"
    for caller in signature.callers:
        if not any(_statement_matches(caller, other) for other in outcome.callers):
            return f"it does not come from `{one_line(caller)}`"
    return None


def _output_matches(pattern: str, output: str) -> bool:
    return re.search(pattern, without_quoted_source(output), re.MULTILINE) is not None


def _message_matches(pattern: str, outcome: Outcome) -> bool:
    """Return whether `pattern` is found in the outcome's message, with or without a type prefix.

    TVM starts some messages with the exception's type, so a report may show the type once or twice.
    """
    message, prefix = outcome.message or "", f"{outcome.type}: "
    forms = [message, message.removeprefix(prefix)] if message.startswith(prefix) else [message]
    return any(re.search(pattern, form, re.MULTILINE) for form in forms)


def _statement_matches(wanted: str, statement: str) -> bool:
    """Return whether `wanted` equals `statement` or one of its lines, ignoring spacing.

    One line is enough because a traceback in a report shows only one line of a statement.
    """
    return any(wanted.split() == text.split() for text in (statement, *statement.splitlines()))


def _first_missing_frame(wanted: Iterable[str], frames: Sequence[Frame]) -> str | None:
    """Return the first name in `wanted` that `frames` does not contain in order, or None.

    An entry `a|b` matches either name. `??` matches when the crash is in code without symbols,
    since that could be any function.
    """
    remaining = iter(frames)
    cxx = [frame for frame in frames if frame.native and (frame.in_tvm or "::" in frame.function)]
    is_nameless = not (cxx and cxx[-1].named)
    for entry in wanted:
        names = entry.split("|")
        if is_nameless and "??" in names:
            continue
        endings = tuple(f"::{name}" for name in (entry, *names))
        if not any(f"::{frame.function}".endswith(endings) for frame in remaining):
            return entry
    return None


def signature_of(outcome: Outcome) -> Signature | None:
    """Derive a signature that also matches this failure in other runs and on other TVM versions.

    Return None if the run passed, or failed only because it lacked the network or a file.
    """
    if outcome.kind == "ok" or outcome.network or outcome.missing_file:
        return None
    if outcome.kind in ("timeout", "oom"):
        return Signature(kind=outcome.kind, test=outcome.test)
    python = last_tvm_function(outcome.frames)
    frames = list(python)
    # C++ frames change with inlining, so they are used only for a crash, which has no message to
    # identify it.
    if outcome.kind == "signal" and (crash_site := _crash_site(outcome.frames)):
        frames.append(crash_site.function)
    # Pytest's message for a bare `assert` contains only values, so the statement identifies it.
    is_bare_assert = (
        outcome.statement and not python and (outcome.message or "").startswith("assert ")
    )
    return Signature(
        kind=outcome.kind,
        type=outcome.type if (outcome.type or "").isidentifier() else None,
        message=None if is_bare_assert else message_pattern(outcome.message or ""),
        frames=tuple(frames),
        statement=None if python else outcome.statement,
        callers=() if python else outcome.callers,
        test=outcome.test,
        origin=outcome.origin,
    )


def last_tvm_function(frames: Iterable[Frame]) -> tuple[str, ...]:
    """Return the innermost function in TVM's Python code as a 1-tuple, or () if there is none.

    FFI and error-reporting frames are skipped, since they do not show where a failure is.
    """
    python = [f for f in frames if not f.native and f.in_tvm and not f.is_plumbing]
    return tuple(frame.function for frame in python[-1:])


def _crash_site(frames: Iterable[Frame]) -> Frame | None:
    """Return the innermost native frame in TVM, or None if there is none or it has no symbol."""
    native = [f for f in frames if f.native and f.in_tvm and not f.is_plumbing]
    return native[-1] if native and native[-1].named else None


def message_pattern(message: str) -> str | None:
    """Return a regular expression for the headline of `message`, or None if the message is blank.

    Addresses, paths and numbers are replaced by wildcards.
    """
    lines = [line.strip() for line in message.split("\n") if line.strip()]
    if not lines:
        return None
    # A first line such as "Error in pass:" only introduces the line that describes the error.
    headline = lines[
        : 2 if len(lines[0]) <= _MAX_HEADLINE and _INTRODUCTORY_LINE.search(lines[0]) else 1
    ]
    is_whole = len(headline[-1]) <= _MAX_HEADLINE
    if not is_whole:
        cut = headline[-1][:_MAX_HEADLINE]
        headline[-1] = cut.rpartition(" ")[0] or cut
    pattern = r"^\s*" + r"\s+".join(map(masked, headline)) + r"\s*$" * is_whole
    if re.match("Not equal to tolerance|Arrays are not", lines[0]):
        layout = re.search(NUMPY_LAYOUT, message)
        pattern += NUMPY_LAYOUT if layout else f"(?!{NUMPY_LAYOUT})"
    return pattern


def masked(line: str) -> str:
    """Return a regular expression for `line`, with wildcards for addresses, paths and numbers."""
    parts, position = [], 0
    for found in _VOLATILE.finditer(line):
        mask = MASKS.get(found.lastgroup or "") or ANY_NUMBER.join(
            re.split(rf"{_NUMBER}|^-?(?:nan|inf)$", found[0])
        )
        parts += [_escape(line[position : found.start()]), mask]
        position = found.end()
    return "".join([*parts, _escape(line[position:])])


def _escape(text: str) -> str:
    """Escape `text` like `re.escape`, but leave spaces alone so that the pattern stays readable."""
    return _SPECIAL.sub(r"\\\g<0>", text)
