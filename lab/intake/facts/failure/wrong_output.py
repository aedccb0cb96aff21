"""Derives signatures for failures that are visible only in what the script prints."""

import re
from dataclasses import replace
from itertools import takewhile

from lab.case.model import Signature
from lab.intake.facts.failure.passages import Passage, Role
from lab.intake.facts.failure.patterns import TRAILING_NOTE, find_unnegated, pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.report import Found, Line

_MAX_LINES = 24
_MAX_SENTENCES = 300  # This is limited because each value is searched for in the whole script.
_PROBLEM_WORD = re.compile(
    r"\b(?:false|nan|inf|bug|wrong|incorrect)\b|mismatch|fail|error|differ|crash|inconsisten|\u274c",
    re.I,
)
_ERROR = re.compile(r"[a-z](?:Error|Exception)\b|Check failed|(?i:error|failed|exception): \D")
_DATA = re.compile(r"(?:[-+\d\s.,\[\]()e]|nan|inf|True|False|array|tensor|dtype=\w+)+")
# These lines differ from run to run, or were not printed by the script.
_VOLATILE = re.compile(
    r"version|commit|\d\.\d+\.(?:\d|dev)|\d ?[mun\u00b5]?s(?:ec\w*)?\b|\btime\b|warning"
    r"|\d\d:\d\d:\d\d|/\w+/|^\S*[$>] |^#|^python\d? |^\W*$",
    re.I,
)
_VALUE = r"-?\d+(?:\.\d+)?(?:e-?\d+)?|[\[(][-+\d\s.,e\[\]()nafi]+[\])]|-?inf|nan|True|False|`[^`]+`"
_DESCRIBED_VALUE = re.compile(
    r"\b(?:(?:result|output|value)\b[\w ]{0,20}(?: is| was|(?=:))|(?:print|return|output)(?:s|ed)"
    r"|gives|g[eo]t|produces|yields|shows|becomes|generates|emits|contains|will (?:have|print|be)"
    r"|(?:simplifi|print|fold|lower|rewritt)\w+ (?:to|as|into)|actual(?:ly)?|wrong|incorrect):? +"
    rf"({_VALUE})(?:[.,!]?$|[.,;] | instead| but| rather| \(| while| whereas| which| for| in)"
    rf"|^({_VALUE})\W+(?:but |which )?(?:should|expected|instead|wrong|incorrect|is wrong)",
    re.I,
)
_ABOUT_EXPECTED_VALUE = re.compile(r"(?i)\b(?:expect|correct|right|numpy|torch|onnxr|ort\b)")
_PROSE = re.compile(r"(?:\b[a-z]+,? ){6}.*\.$")
_SHOULD_REJECT = re.compile(
    r"(?i)\b(?:should|must|expect\w*)\b (?:not (?:pass|be accepted|compile)"
    r"|(?:(?!not?\b|without\b)\w+ ){0,4}(?:raise|throw|reject|fail|error|exception))"
)
_WAS_ACCEPTED = re.compile(
    r"(?i)\b(?:passes|accept(?:s|ed)|silently|succe(?:eds|ssfully))\b"
    r"|\b(?:no|without(?: any)?) (?:error|exception)"
    r"|(?:not|n't) (?:reject|check|raise|throw|report)"
)
_SETUP = re.compile(r"[$+] |(?:pip|git|cmake|make|conda|cd|export|python\d?|diff) |set\(|@@|#inc")
_NOT_FINITE = re.compile(r"(?i)\b(?:nan|inf)(?=s?\b)")
# Inside a fence, the script's output stops at a traceback, another script or a report heading.
_NO_OUTPUT = re.compile(r"Traceback|File \"|\d+: \w+::|\[bt\]|at /|import \w|from \S+ import|##+ ")
_SENTENCE = re.compile(r"^[^:=]{30}|^[^:=]*$")
_NUMBER = r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(rf"\s+|\.{{3}}|0x[0-9a-f]{{6,}}|(?<![\w.]){_NUMBER}|\w+|.")
_ANY_NUMBER = r"-?\d[-+.e\d]*"
_STABLE_DIGITS = 3  # A float's decimal digits beyond this many depend on the processor.
_DISTINCTIVE_LENGTH = 6  # A value with this many characters is unlikely to be printed by chance.
_NOISE = 1e-5  # A difference below this is a rounding error.


def wrong_output(
    passages: list[Passage], script: Prints, may_be_wrong: bool, is_hand_typed: bool = False
) -> Found[Signature] | None:
    """Return a signature that matches the script output shown in `passages`, or None.

    The signature requires all the lines together, since a report does not say which line is wrong.
    If the report says that a result is wrong (`may_be_wrong`), text presented as the actual output
    counts even if the script has no print. `is_hand_typed` means that the reporter typed the
    output, so its punctuation may differ from what is printed.
    """
    accept_any = script.prints_bare_values or (
        may_be_wrong and script.is_silent and not script.asserts
    )
    expected = {x.text for each in passages if each.role == "expected" for x in each.lines}
    shown = _printed_in_role("actual", passages, script, accept_any)
    shown = shown or _printed_in_role("other", passages, script, False)
    stable = [x for x in shown if _ERROR.search(x.text) or not _VOLATILE.search(x.text)]
    lines = list({x.text: x for x in stable if x.text not in expected}.values())
    if script.is_random:
        lines = [x for x in lines if not _DATA.fullmatch(x.text) or _PROBLEM_WORD.search(x.text)]
        if not any(_PROBLEM_WORD.search(x.text) or "shape" in x.text.lower() for x in lines):
            return None
    # Results tend to come last.
    chosen = sorted(lines, key=lambda x: (not _PROBLEM_WORD.search(x.text), -x.number))[:_MAX_LINES]
    if not chosen:
        return None
    parts = [
        _typed_pattern(x.text) if is_hand_typed else _line_pattern(x.text, script.is_random)
        for x in lines
        if x in chosen
    ]
    all_parts = r"\A" + "".join(rf"(?=[\s\S]*?{part})" for part in parts)
    return Found(Signature(output=parts[0] if len(parts) == 1 else all_parts), chosen[0])


def unlabelled_output(post: list[Passage], script: Prints) -> Found[Signature] | None:
    """Return a signature for the last code fence that is not introduced as output, or None.

    This applies only if the script prints values without labels, which cannot be recognized
    otherwise.
    """
    fences = [x for x in post if x.is_pasted and x.role == "other"]
    fences = [x for x in fences if not any(_SETUP.match(line.text) for line in x.lines)]
    if not script.prints_bare_values or script.is_partial or len(fences) > 2:
        return None
    return wrong_output(
        [replace(x, role="actual") for x in fences[-1:]], script, may_be_wrong=False
    )


def described_value(lines: list[Line], script: Prints) -> Found[Signature] | None:
    """Return a signature for the value that a sentence or comment gives as the result, or None.

    A value is used only if no other print in the script could output the same text.
    """
    if script.is_silent:
        return None
    lines = lines[:_MAX_SENTENCES]
    for line in () if script.is_random else lines:
        if not (found := find_unnegated(_DESCRIBED_VALUE, line.text)):
            continue
        clause = re.split(r"[,;.] | but ", line.text[: found.end(found.lastindex or 0)])[-1]
        if _ABOUT_EXPECTED_VALUE.search(clause):
            continue
        value = (found[1] or found[2]).strip("`")
        if script.prints_one_value and len(value) < _DISTINCTIVE_LENGTH:
            return Found(Signature(output=rf"^\W*{_typed_pattern(value)}\W*$"), line)
        is_beside_print = re.search(rf"print.*# *{re.escape(line.text)}$", script.source, re.M)
        if is_beside_print or (len(value) >= _DISTINCTIVE_LENGTH and not script.contains(value)):
            return Found(Signature(output=_typed_pattern(value)), line)
    for line in () if script.asserts else lines:
        if (found := find_unnegated(_NOT_FINITE, line.text)) and not script.contains(
            found[0].lower()
        ):
            return Found(Signature(output=rf"\b{found[0].lower()}\b"), line)
    return None


def _typed_pattern(text: str) -> str:
    """Return a regular expression for output that the reporter typed rather than pasted.

    People write `[1, 2]` for what prints as `[1. 2.]`, and space code as they like.
    """
    tokens = [x for x in _TOKEN.findall(TRAILING_NOTE.sub("", text))[:200] if x.strip(", ")]
    parts = (
        rf"{x.removesuffix('.0').rstrip('.')}(?:\.0*)?(?![\d.])"
        if re.fullmatch(r"-?\d+(\.0?)?", x)
        else _token_pattern(x, False, False)
        for x in tokens
    )
    return r"(?<![\w.-])" + r"[\s,]*".join(parts)


def wrongly_accepted(lines: list[Line], script: Prints) -> Found[Signature] | None:
    """Return a signature for a clean exit if the report says that TVM accepts an invalid program.

    In that case the failure is that the script runs to its end. Otherwise return None.
    """
    wanted = next((line for line in lines if _SHOULD_REJECT.search(line.text)), None)
    if wanted is None or script.asserts or script.catches or script.is_partial:
        return None
    is_accepted = any(_WAS_ACCEPTED.search(line.text) for line in lines)
    return Found(Signature(kind="ok", output="^"), wanted) if is_accepted else None


def indicates_problem(found: Found[Signature]) -> bool:
    """Return whether the matched output itself indicates a problem, rather than just progress."""
    return bool(found.line and _PROBLEM_WORD.search(found.line.text))


def _printed_in_role(
    role: Role, passages: list[Passage], script: Prints, accept_any: bool
) -> list[Line]:
    """Return the lines that the script printed, from the passages that have the given role.

    Prose is used only if nothing was pasted, because a sentence may start like a printed line.
    """
    for is_pasted in (True, False):
        selected = [each for each in passages if (each.role, each.is_pasted) == (role, is_pasted)]
        lines = [line for each in selected for line in _printed_lines(each, script, accept_any)]
        if lines := [x for x in lines if is_pasted or not _SENTENCE.search(x.text)]:
            return lines
    return []


def _printed_lines(passage: Passage, script: Prints, accept_any: bool) -> list[Line]:
    """Return the lines of a passage that look like the script's output.

    These are the lines that match one of its prints. If there are none and `accept_any` is true,
    pasted lines count too, unless they look like code, prose or a traceback.
    """
    lines: list[Line] = []
    for line in passage.lines:
        continues = lines and lines[-1].number == line.number - 1 and _DATA.fullmatch(line.text)
        if script.matches_print(line.text) or continues:
            lines.append(line)
    if lines or not (passage.is_pasted and accept_any):
        return lines
    output = takewhile(lambda line: not _NO_OUTPUT.match(line.text), passage.lines)
    return [x for x in output if x.text not in script.code and not _PROSE.search(x.text)]


def _line_pattern(text: str, is_random: bool) -> str:
    """Return a regular expression for a pasted line of output that tolerates numeric noise."""
    if _ERROR.search(text):
        return pattern_of(text) or re.escape(text)
    bare = TRAILING_NOTE.sub("", text)
    varies = is_random and "shape" not in text.lower()
    is_error = bool(re.search(r"(?i)diff|err", text))
    tokens = "".join(_token_pattern(x, varies, is_error) for x in _TOKEN.findall(bare)[:200])
    is_whole = bare == text and len(_TOKEN.findall(bare)) <= 200
    return rf"^\s*{tokens}" + (r"\s*$" if is_whole else r"(?![\w.])")


def _token_pattern(token: str, varies: bool, is_error: bool) -> str:
    """Return a regular expression for one token of printed output.

    If `varies` is true, a number matches any number. If `is_error` is true, the line reports a
    numeric difference, and a value as small as a rounding error matches any other such value.
    """
    if token.isspace() or token == "...":
        return " *" if token.isspace() else ".*"
    if token.startswith("0x"):
        return "0x[0-9a-f]+"
    if not re.fullmatch(_NUMBER, token):
        return re.escape(token) if token in r"\.^$*+?{}[]|()" else token
    if varies:
        return f" *{_ANY_NUMBER} *"
    if is_error and abs(float(token)) < _NOISE:
        return r"-?(?:0\.?0*|\d[.\d]*e-(?:0[6-9]|[1-9]\d))"
    whole, _, fraction = token.partition(".")
    digits = re.match(r"(0*\d{0,%d})\d*(.*)" % _STABLE_DIGITS, fraction)  # noqa: UP031
    if digits and len(fraction) > _STABLE_DIGITS + 1:
        return rf"{whole}\.{digits[1]}\d*{re.escape(digits[2])}"
    return re.escape(token)
