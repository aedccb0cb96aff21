"""A failure that only shows in what the script prints."""

import re
from dataclasses import replace
from itertools import takewhile

from lab.case.model import Signature
from lab.intake.facts.failure.passages import Passage, Role
from lab.intake.facts.failure.patterns import REMARK, affirmed, pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.report import Found, Line

_MOST_LINES = 24
_MOST_SENTENCES = 300  # Each is looked for in the whole script.
_TELLING = re.compile(
    r"\b(?:false|nan|inf|bug|wrong|incorrect)\b|mismatch|fail|error|differ|crash|inconsisten|\u274c",
    re.I,
)
_ERROR = re.compile(r"[a-z](?:Error|Exception)\b|Check failed|(?i:error|failed|exception): \D")
_DATA = re.compile(r"(?:[-+\d\s.,\[\]()e]|nan|inf|True|False|array|tensor|dtype=\w+)+")
# These lines differ from run to run, or are not the script's.
_VOLATILE = re.compile(
    r"version|commit|\d\.\d+\.(?:\d|dev)|\d ?[mun\u00b5]?s(?:ec\w*)?\b|\btime\b|warning"
    r"|\d\d:\d\d:\d\d|/\w+/|^\S*[$>] |^#|^python\d? |^\W*$",
    re.I,
)
_VALUE = r"-?\d+(?:\.\d+)?(?:e-?\d+)?|[\[(][-+\d\s.,e\[\]()nafi]+[\])]|-?inf|nan|True|False|`[^`]+`"
_TOLD_VALUE = re.compile(
    r"\b(?:(?:result|output|value)\b[\w ]{0,20}(?: is| was|(?=:))|(?:print|return|output)(?:s|ed)"
    r"|gives|g[eo]t|produces|yields|shows|becomes|generates|emits|contains|will (?:have|print|be)"
    r"|(?:simplifi|print|fold|lower|rewritt)\w+ (?:to|as|into)|actual(?:ly)?|wrong|incorrect):? +"
    rf"({_VALUE})(?:[.,!]?$|[.,;] | instead| but| rather| \(| while| whereas| which| for| in)"
    rf"|^({_VALUE})\W+(?:but |which )?(?:should|expected|instead|wrong|incorrect|is wrong)",
    re.I,
)
_OF_THE_RIGHT_VALUE = re.compile(r"(?i)\b(?:expect|correct|right|numpy|torch|onnxr|ort\b)")
_PROSE = re.compile(r"(?:\b[a-z]+,? ){6}.*\.$")
_SHOULD_REJECT = re.compile(
    r"(?i)\b(?:should|must|expect\w*)\b (?:not (?:pass|be accepted|compile)"
    r"|(?:(?!not?\b|without\b)\w+ ){0,4}(?:raise|throw|reject|fail|error|exception))"
)
_LETS_THROUGH = re.compile(
    r"(?i)\b(?:passes|accept(?:s|ed)|silently|succe(?:eds|ssfully))\b"
    r"|\b(?:no|without(?: any)?) (?:error|exception)"
    r"|(?:not|n't) (?:reject|check|raise|throw|report)"
)
_SETUP = re.compile(r"[$+] |(?:pip|git|cmake|make|conda|cd|export|python\d?|diff) |set\(|@@|#inc")
_NOT_FINITE = re.compile(r"(?i)\b(?:nan|inf)(?=s?\b)")
# A traceback, another script or a heading of the report, inside a fence.
_NO_OUTPUT = re.compile(r"Traceback|File \"|\d+: \w+::|\[bt\]|at /|import \w|from \S+ import|##+ ")
_SENTENCE = re.compile(r"^[^:=]{30}|^[^:=]*$")
_NUMBER = r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(rf"\s+|\.{{3}}|0x[0-9a-f]{{6,}}|(?<![\w.]){_NUMBER}|\w+|.")
_ANY_NUMBER = r"-?\d[-+.e\d]*"
_DIGITS = 3  # Beyond these, the last digits of a float depend on the processor.
_DISTINCT = 6  # A value of so many characters is not printed by chance.
_NOISE = 1e-5  # A difference below this is rounding.


def wrong_output(
    passages: list[Passage], script: Prints, is_told: bool, typed: bool = False
) -> Found[Signature] | None:
    """All the lines together, since a report does not say which of them is the wrong one.

    If a wrong result `is_told`, what stands as the actual output counts even without a print.
    What was `typed` may be punctuated otherwise than it is printed.
    """
    takes_any = script.prints_bare_values or (is_told and script.is_silent and not script.asserts)
    right = {x.text for each in passages if each.role == "expected" for x in each.lines}
    shown = _printed_as("actual", passages, script, takes_any)
    shown = shown or _printed_as("other", passages, script, False)
    steady = [x for x in shown if _ERROR.search(x.text) or not _VOLATILE.search(x.text)]
    lines = list({x.text: x for x in steady if x.text not in right}.values())
    if script.is_random:
        lines = [x for x in lines if not _DATA.fullmatch(x.text) or _TELLING.search(x.text)]
        if not any(_TELLING.search(x.text) or "shape" in x.text.lower() for x in lines):
            return None
    # Results tend to come last.
    chosen = sorted(lines, key=lambda x: (not _TELLING.search(x.text), -x.number))[:_MOST_LINES]
    if not chosen:
        return None
    parts = [
        _typed_pattern(x.text) if typed else _line_pattern(x.text, script.is_random)
        for x in lines
        if x in chosen
    ]
    all_parts = r"\A" + "".join(rf"(?=[\s\S]*?{part})" for part in parts)
    return Found(Signature(output=parts[0] if len(parts) == 1 else all_parts), chosen[0])


def unlabelled_output(post: list[Passage], script: Prints) -> Found[Signature] | None:
    """The last fence that nothing introduces as output, beside a script that prints bare values."""
    fences = [x for x in post if x.is_pasted and x.role == "other"]
    fences = [x for x in fences if not any(_SETUP.match(line.text) for line in x.lines)]
    if not script.prints_bare_values or script.is_partial or len(fences) > 2:
        return None
    return wrong_output([replace(x, role="actual") for x in fences[-1:]], script, is_told=False)


def told_value(lines: list[Line], script: Prints) -> Found[Signature] | None:
    """What a sentence or a comment calls the result, if no other print could show the same."""
    if script.is_silent:
        return None
    lines = lines[:_MOST_SENTENCES]
    for line in () if script.is_random else lines:
        if not (found := affirmed(_TOLD_VALUE, line.text)):
            continue
        clause = re.split(r"[,;.] | but ", line.text[: found.end(found.lastindex or 0)])[-1]
        if _OF_THE_RIGHT_VALUE.search(clause):
            continue
        value = (found[1] or found[2]).strip("`")
        if script.prints_one_value and len(value) < _DISTINCT:
            return Found(Signature(output=rf"^\W*{_typed_pattern(value)}\W*$"), line)
        is_beside_print = re.search(rf"print.*# *{re.escape(line.text)}$", script.source, re.M)
        if is_beside_print or (len(value) >= _DISTINCT and not script.holds(value)):
            return Found(Signature(output=_typed_pattern(value)), line)
    for line in () if script.asserts else lines:
        if (found := affirmed(_NOT_FINITE, line.text)) and not script.holds(found[0].lower()):
            return Found(Signature(output=rf"\b{found[0].lower()}\b"), line)
    return None


def _typed_pattern(text: str) -> str:
    """People write `[1, 2]` for what prints as `[1. 2.]`, and space code as they like."""
    tokens = [x for x in _TOKEN.findall(REMARK.sub("", text))[:200] if x.strip(", ")]
    parts = (
        rf"{x.removesuffix('.0').rstrip('.')}(?:\.0*)?(?![\d.])"
        if re.fullmatch(r"-?\d+(\.0?)?", x)
        else _token_pattern(x, False, False)
        for x in tokens
    )
    return r"(?<![\w.-])" + r"[\s,]*".join(parts)


def accepted(lines: list[Line], script: Prints) -> Found[Signature] | None:
    """The failure is that TVM lets a bad program through, so that the script runs to its end."""
    wanted = next((line for line in lines if _SHOULD_REJECT.search(line.text)), None)
    if wanted is None or script.asserts or script.catches or script.is_partial:
        return None
    told = any(_LETS_THROUGH.search(line.text) for line in lines)
    return Found(Signature(kind="ok", output="^"), wanted) if told else None


def is_telling(found: Found[Signature]) -> bool:
    """Whether the output itself says that something is wrong, and is not a line of progress."""
    return bool(found.line and _TELLING.search(found.line.text))


def _printed_as(role: Role, passages: list[Passage], script: Prints, takes_any: bool) -> list[Line]:
    """Prose counts only where nothing was pasted: a sentence may start as a printed line does."""
    for is_pasted in (True, False):
        some = [each for each in passages if (each.role, each.is_pasted) == (role, is_pasted)]
        lines = [line for each in some for line in _printed(each, script, takes_any)]
        if lines := [x for x in lines if is_pasted or not _SENTENCE.search(x.text)]:
            return lines
    return []


def _printed(passage: Passage, script: Prints, takes_any: bool) -> list[Line]:
    lines: list[Line] = []
    for line in passage.lines:
        goes_on = lines and lines[-1].number == line.number - 1 and _DATA.fullmatch(line.text)
        if script.is_own(line.text) or goes_on:
            lines.append(line)
    if lines or not (passage.is_pasted and takes_any):
        return lines
    output = takewhile(lambda line: not _NO_OUTPUT.match(line.text), passage.lines)
    return [x for x in output if x.text not in script.code and not _PROSE.search(x.text)]


def _line_pattern(text: str, is_random: bool) -> str:
    if _ERROR.search(text):
        return pattern_of(text) or re.escape(text)
    bare = REMARK.sub("", text)
    varies = is_random and "shape" not in text.lower()
    is_error = bool(re.search(r"(?i)diff|err", text))
    tokens = "".join(_token_pattern(x, varies, is_error) for x in _TOKEN.findall(bare)[:200])
    is_whole = bare == text and len(_TOKEN.findall(bare)) <= 200
    return rf"^\s*{tokens}" + (r"\s*$" if is_whole else r"(?![\w.])")


def _token_pattern(token: str, varies: bool, is_error: bool) -> str:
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
    digits = re.match(r"(0*\d{0,%d})\d*(.*)" % _DIGITS, fraction)  # noqa: UP031
    if digits and len(fraction) > _DIGITS + 1:
        return rf"{whole}\.{digits[1]}\d*{re.escape(digits[2])}"
    return re.escape(token)
