"""Signatures: matching one against an outcome, and taking one from an outcome."""

import re
from collections.abc import Iterable, Sequence

from lab.case.model import Signature
from lab.outcome.describe import ANY_NUMBER, MASKS, NUMPY_LAYOUT, one_line, readable
from lab.outcome.model import Frame, Outcome
from lab.outcome.printed import without_echoes

_NUMBER = r"-?\d+(?:\.\d+)*(?:e[-+]?\d+)?"
# What differs between two runs of one bug, and the pattern that stands for each.
_VOLATILE = re.compile(
    r"(?P<secret>\$\{\w+\}|(?<=://)\*\*\*(?=@))"  # what stands for a private value
    r"|(?P<address>\b0x[0-9a-fA-F]+\b)"
    r"|(?P<path>(?<![\w/])(?:~?/)?(?:[\w.+@-]+/)+[\w+@-]+\.\w+|(?<![\w/])(?:/[\w.+@-]+){2,})"
    r"|(?P<hash>\b(?=\d*[a-df])(?=[a-f]*\d)[0-9a-f]{7,}\b)"
    # A number that starts a word may have units, as in 1m30.5s. One that ends a name is part of it.
    rf"|(?P<number>(?<![\w.])(?:(?>{_NUMBER})(?:[^\W\d_]{{1,3}}(?>{_NUMBER}))*|-?(?:nan|inf)\b))"
)
_SPECIAL = re.compile(r"[\\.^$*+?{}\[\]|()]")
_MAX_HEADLINE = 240
_OPENING = re.compile(r":$|An error occurred in the schedule primitive")


def mismatch(signature: Signature, outcome: Outcome, output: str | None) -> str | None:
    """The first part of `signature` that `outcome` does not fit, in words; None if all fit.

    With no `output`, that part of the signature is not checked.
    """
    if outcome.kind != signature.kind and (signature.kind or outcome.kind in ("timeout", "oom")):
        return f"the outcome is {outcome.kind}, not {signature.kind or 'the reported one'}"
    if outcome.kind == "ok" and not signature.output:
        return "it did not fail"
    if signature.types and outcome.type not in signature.types:
        return f"the type is {outcome.type or 'none'}, not {' or '.join(signature.types)}"
    if signature.test and not signature.names_test(outcome.test):
        return f"it fails in {outcome.test or 'no test'}, not in {signature.test}"
    if signature.origin and signature.origin != outcome.origin:
        return f"its origin is {outcome.origin or 'the main thread'}, not {signature.origin}"
    if signature.message and not _says(signature.message, outcome):
        return f"the message does not match {readable(signature.message)}"
    if signature.output and output is not None and not _prints(signature.output, output):
        return f"the output does not match {readable(signature.output)}"
    if missing := _first_missing(signature.frames, outcome.frames):
        exiting = ", since it died only after the script had finished" * outcome.at_exit
        return f"the frame {missing} is missing{exiting}"
    if signature.statement and not _is_statement(signature.statement, outcome.statement or ""):
        return f"it fails at another statement than `{one_line(signature.statement)}`"
    for caller in signature.callers:
        if not any(_is_statement(caller, other) for other in outcome.callers):
            return f"it does not come from `{one_line(caller)}`"
    return None


def _prints(pattern: str, output: str) -> bool:
    return re.search(pattern, without_echoes(output), re.MULTILINE) is not None


def _says(pattern: str, outcome: Outcome) -> bool:
    """TVM starts some messages with their type, which a report may show once or twice."""
    message, prefix = outcome.message or "", f"{outcome.type}: "
    forms = [message, message.removeprefix(prefix)] if message.startswith(prefix) else [message]
    return any(re.search(pattern, form, re.MULTILINE) for form in forms)


def _is_statement(wanted: str, statement: str) -> bool:
    """A traceback in a report shows only one line of a statement."""
    return any(wanted.split() == text.split() for text in (statement, *statement.splitlines()))


def _first_missing(wanted: Iterable[str], frames: Sequence[Frame]) -> str | None:
    """`a|b` is either. `??` is a crash in code that has no names here, and so may be in any."""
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
    """A signature that fits this failure on other runs and versions too.

    None for a pass, and for a failure that only the sandbox has.
    """
    if outcome.kind == "ok" or outcome.network or outcome.missing_file:
        return None
    if outcome.kind in ("timeout", "oom"):
        return Signature(kind=outcome.kind, test=outcome.test)
    python = last_tvm_function(outcome.frames)
    frames = list(python)
    # An exception has its message, and its C++ frames change with inlining. A crash has only these.
    if outcome.kind == "signal" and (place := _crash_site(outcome.frames)):
        frames.append(place.function)
    # Pytest's message for a bare `assert` holds only values. The statement says which it is.
    is_values = outcome.statement and not python and (outcome.message or "").startswith("assert ")
    return Signature(
        kind=outcome.kind,
        type=outcome.type if (outcome.type or "").isidentifier() else None,
        message=None if is_values else message_pattern(outcome.message or ""),
        frames=tuple(frames),
        statement=None if python else outcome.statement,
        callers=() if python else outcome.callers,
        test=outcome.test,
        origin=outcome.origin,
    )


def last_tvm_function(frames: Iterable[Frame]) -> tuple[str, ...]:
    """The innermost function of TVM's Python that says where a failure is, if there is one."""
    python = [f for f in frames if not f.native and f.in_tvm and not f.is_plumbing]
    return tuple(frame.function for frame in python[-1:])


def _crash_site(frames: Iterable[Frame]) -> Frame | None:
    """The innermost frame in TVM's libraries, if it has a name."""
    native = [f for f in frames if f.native and f.in_tvm and not f.is_plumbing]
    return native[-1] if native and native[-1].named else None


def message_pattern(message: str) -> str | None:
    """A pattern for the headline of `message`, with addresses, paths and numbers masked."""
    lines = [line.strip() for line in message.split("\n") if line.strip()]
    if not lines:
        return None
    # A first line such as "Error in pass:" only introduces the one that tells.
    telling = lines[: 2 if len(lines[0]) <= _MAX_HEADLINE and _OPENING.search(lines[0]) else 1]
    is_whole = len(telling[-1]) <= _MAX_HEADLINE
    if not is_whole:
        cut = telling[-1][:_MAX_HEADLINE]
        telling[-1] = cut.rpartition(" ")[0] or cut
    pattern = r"^\s*" + r"\s+".join(map(masked, telling)) + r"\s*$" * is_whole
    if re.match("Not equal to tolerance|Arrays are not", lines[0]):
        layout = re.search(NUMPY_LAYOUT, message)
        pattern += NUMPY_LAYOUT if layout else f"(?!{NUMPY_LAYOUT})"
    return pattern


def masked(line: str) -> str:
    """A pattern for `line`, with its addresses, paths and numbers left open."""
    parts, position = [], 0
    for found in _VOLATILE.finditer(line):
        mask = MASKS.get(found.lastgroup or "") or ANY_NUMBER.join(
            re.split(rf"{_NUMBER}|^-?(?:nan|inf)$", found[0])
        )
        parts += [_literal(line[position : found.start()]), mask]
        position = found.end()
    return "".join([*parts, _literal(line[position:])])


def _literal(text: str) -> str:
    """Like re.escape, but it leaves spaces readable."""
    return _SPECIAL.sub(r"\\\g<0>", text)
