"""A failure that only shows in what the script prints."""

import re

from lab.case.model import Signature
from lab.intake.facts.failure.passages import Passage, Role
from lab.intake.facts.failure.patterns import REMARK, affirmed, pattern_of
from lab.intake.facts.failure.prints import Prints
from lab.intake.report import Found, Line

_MOST_LINES = 8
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
_TOLD_VALUE = re.compile(
    r"(?i)\b(?:(?:result|output)\b[\w ]{0,20}(?: is| was|(?=:))"
    r"|prints|returns|gives|outputs|g[eo]t):? +"
    r"(-?\d+(?:\.\d+)?|\[[-+\d\s.,e\[\]]+\]|nan|True|False|`[^`]+`)"
    r"(?:[.,]?$|[.,] | instead| but| rather)"
)
_SENTENCE = re.compile(r"^[^:=]{30}|^[^:=]*$")
_TOKEN = re.compile(r"\s+|\.{3}|0x[0-9a-f]{6,}|(?<![\w.])-?\d+(?:\.\d*)?(?:e[-+]?\d+)?|.")
_ANY_NUMBER = r"-?\d[-+.e\d]*"
_DIGITS = 3  # Beyond these, the last digits of a float depend on the processor.
_NOISE = 1e-5  # A difference below this is rounding.


def wrong_output(passages: list[Passage], script: Prints) -> Found[Signature] | None:
    """All the lines together, since a report does not say which of them is the wrong one."""
    right = {x.text for each in passages if each.role == "expected" for x in each.lines}
    shown = _printed_as("actual", passages, script) or _printed_as("other", passages, script)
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
    parts = [_line_pattern(x.text, script.is_random) for x in lines if x in chosen]
    all_parts = r"\A" + "".join(rf"(?=[\s\S]*?{part})" for part in parts)
    return Found(Signature(output=parts[0] if len(parts) == 1 else all_parts), chosen[0])


def told_value(lines: list[Line], script: Prints) -> Found[Signature] | None:
    """What a sentence or a comment calls the result, if the script prints just one value."""
    if script.is_random or not script.prints_one_value:
        return None
    for line in lines:
        found = affirmed(_TOLD_VALUE, line.text)
        if found and not re.search(r"(?i)expect|correct|right", line.text[: found.end()]):
            return Found(Signature(output=_line_pattern(found[1].strip("`"), False)), line)
    return None


def is_telling(found: Found[Signature]) -> bool:
    """Whether the output itself says that something is wrong, and is not a line of progress."""
    return bool(found.line and _TELLING.search(found.line.text))


def _printed_as(role: Role, passages: list[Passage], script: Prints) -> list[Line]:
    """Prose counts only where nothing was pasted: a sentence may start as a printed line does."""
    for is_pasted in (True, False):
        some = [each for each in passages if (each.role, each.is_pasted) == (role, is_pasted)]
        lines = [line for each in some for line in _printed(each, script)]
        if lines := [x for x in lines if is_pasted or not _SENTENCE.search(x.text)]:
            return lines
    return []


def _printed(passage: Passage, script: Prints) -> list[Line]:
    lines: list[Line] = []
    for line in passage.lines:
        goes_on = lines and lines[-1].number == line.number - 1 and _DATA.fullmatch(line.text)
        if script.is_own(line.text) or goes_on:
            lines.append(line)
    if lines or not (passage.is_pasted and passage.role == "actual" and script.prints_bare_values):
        return lines
    return [line for line in passage.lines if line.text not in script.source]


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
    if not re.match(r"-?\d", token):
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
