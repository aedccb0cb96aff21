"""Reads lines of output as words and values, so that two lines can be compared value by value."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

# A note that the reporter added at the end of a line, such as `<- wrong`.
TRAILING_NOTE = re.compile(
    r"\s+(?:#+ |<[-=]+ |\u2190|// |\((?i:expected|should|wrong|correct)\b).*"
)
# Labels for the value that TVM is compared with, and for the one that TVM gave.
REFERENCE = re.compile(
    r"(?i)(?<![a-z])(?:expect(?:ed|s)?|correct(?:ly)?|right|ref(?:erence)?|desired|want(?:ed)?"
    r"|golden|np|numpy|scipy|ort|onnx ?runtime|(?:py)?torch|eager|inputs?)(?![a-z])"
)
OF_TVM = re.compile(
    r"(?i)(?<![a-z])(?:tvm|relax|relay|actual|got|observed|wrong|incorrect)(?![a-z])"
)
PROBLEM_WORD = re.compile(
    r"\b(?:false|nan|inf|bug|wrong|incorrect)\b|mismatch|fail|error|differ|crash|inconsisten|\u274c",
    re.I,
)
_NUMBER = r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_VALUE = re.compile(rf"(?<![\w.])(?:{_NUMBER}|-?(?i:nan|inf)|True|False)(?![\w])")
# How arrays are printed differs between libraries, and from how people type them.
_NOTATION = re.compile(r"\b(?:np\.)?(?:array|tensor|(?:float|u?int)\d+)(?=\()|dtype=[\w.]+")
_TOKEN = re.compile(rf"\s+|\.{{3}}|0x[0-9a-f]{{6,}}|(?<![\w.]){_NUMBER}|\w+|.")
_STABLE_DIGITS = 3  # A float's decimal digits beyond this many depend on the processor.
_NOISE = 1e-5  # A difference below this is a rounding error.
_MOST_LINES_IN_A_ROW, _MOST_TOKENS = 12, 200


@dataclass(frozen=True)
class Row:
    """One line of output, or the several lines of one array."""

    text: str
    heading: str = field(default="", compare=False)  # the line above, if that has only words

    @cached_property
    def _bare(self) -> str:
        return _NOTATION.sub("", TRAILING_NOTE.sub("", self.text))

    @cached_property
    def values(self) -> tuple[str, ...]:
        return tuple(_VALUE.findall(self._bare))

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(re.findall(r"\w+", re.sub(r"0x[0-9a-f]+", "", _VALUE.sub(" ", self._bare))))

    @property
    def label(self) -> str:
        return " ".join(self.words) or self.heading

    @property
    def is_reference(self) -> bool:
        """Return whether the row's label says that it is an input, or another library's result."""
        is_ours = OF_TVM.search(self.label) or PROBLEM_WORD.search(self.label)
        return bool(REFERENCE.search(self.label)) and not (is_ours or self.values == ("False",))

    @property
    def is_symptom(self) -> bool:
        """Return whether it gives a value as TVM's or names a problem, and is no agreeing pair."""
        half = len(self.values) // 2 * bool(REFERENCE.search(self.label))
        agrees = half and self.values[-half:] == self.values[-2 * half : -half]
        is_marked = OF_TVM.search(self.label) or PROBLEM_WORD.search(self.label)
        return bool(self.values and is_marked and not agrees and self.values[-1] != "True")

    def has_values_of(self, other: "Row", exactly: bool = False) -> bool:
        ours, theirs = self.values, other.values
        return len(ours) == len(theirs) and all(map(partial(_is_close, exactly), ours, theirs))

    def is_barely_off(self, right: Iterable["Row"]) -> bool:
        """Return whether only its last digits tell it from a reference, so that they all count."""
        return any(self.has_values_of(x) and not self.has_values_of(x, exactly=True) for x in right)

    def lines_up_with(self, printed: "Row") -> bool:
        """Return whether a printed row is like this one but for its values."""
        if self.words:
            return self.words == printed.words
        return len(self.values) == len(printed.values)


def rows_of(lines: Iterable[str]) -> Iterator[Row]:
    """Yield a row for each line that is not blank, with an array's later lines joined to it."""
    open_lines: list[str] = []
    heading = ""
    for line in filter(None, map(str.strip, lines)):
        if open_lines and (Row(line).words or len(open_lines) == _MOST_LINES_IN_A_ROW):
            yield Row("\n".join(open_lines), heading)
            open_lines = []
        text = "\n".join(open_lines := [*open_lines, line])
        if text.count("[") <= text.count("]"):
            yield (row := Row(text, heading))
            open_lines, heading = [], "" if row.values else text
    if open_lines:
        yield Row("\n".join(open_lines), heading)


def suspect_rows(rows: Sequence[Row]) -> list[Row]:
    """Return the rows of an output, less those that show a reference or equal one beside them."""
    return [
        row
        for at, row in enumerate(rows)
        if not any(
            x.values and x.is_reference and x.has_values_of(row, exactly=True)
            for x in rows[max(at - 1, 0) : at + 2]
        )
    ]


def _is_close(exactly: bool, one: str, other: str) -> bool:
    if {one, other} & {"True", "False"} or "nan" in f"{one}{other}".lower():
        return one.lower().lstrip("-") == other.lower().lstrip("-")
    first, second = float(one), float(other)
    if first == second == 0:  # Some bugs only lose the sign of a zero.
        return one.startswith("-") == other.startswith("-")
    # Only decimal digits are rounded, by the processor or by whoever typed them.
    decimals = min(len(re.sub(r"^[^.]*\.?|e.*", "", x).rstrip("0")) for x in (one, other))
    is_rounded = decimals >= _STABLE_DIGITS and not exactly
    return math.isclose(first, second, rel_tol=10**-_STABLE_DIGITS * is_rounded)


def line_pattern(text: str, numbers_vary: bool = False, exactly: bool = False) -> str:
    """Return a regular expression for a line of output, which by default tolerates rounding."""
    bare = TRAILING_NOTE.sub("", text)
    tokens, is_error = _TOKEN.findall(bare), bool(re.search(r"(?i)diff|err", text))
    pattern = "".join(
        re.escape(x) if exactly and x[-1].isdigit() else _token_pattern(x, numbers_vary, is_error)
        for x in tokens[:_MOST_TOKENS]
    )
    is_whole = bare == text and len(tokens) <= _MOST_TOKENS
    return rf"^\s*{pattern}" + (r"\s*$" if is_whole else r"(?![\w.])")


def all_of(patterns: list[str]) -> str:
    """Return a regular expression that requires each of these, in any order."""
    if len(patterns) == 1:
        return patterns[0]
    return r"\A" + "".join(rf"(?=[\s\S]*?{pattern})" for pattern in patterns)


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
        return r" *-?\d[-+.e\d]* *"
    if is_error and abs(float(token)) < _NOISE:
        return r"-?(?:0\.?0*|\d[.\d]*e-(?:0[6-9]|[1-9]\d))"
    whole, _, fraction = token.partition(".")
    digits = re.match(r"(0*\d{0,%d})\d*(.*)" % _STABLE_DIGITS, fraction)  # noqa: UP031
    if digits and len(fraction) > _STABLE_DIGITS + 1:
        return rf"{whole}\.{digits[1]}\d*{re.escape(digits[2])}"
    return re.escape(token)
