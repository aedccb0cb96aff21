"""Sorts a report's lines into what happened and what was expected, to compare with a run later."""

import json
import re
from collections.abc import Iterable, Iterator

from lab.case.model import Reported
from lab.intake.facts.failure.passages import Passage, passages, script_comments
from lab.intake.facts.failure.pasted_output import shown_output
from lab.intake.facts.failure.patterns import find_unnegated
from lab.intake.facts.failure.prints import Prints
from lab.intake.facts.script import Script
from lab.intake.report import Report
from lab.outcome.values import OF_TVM, REFERENCE, Row

_ARRAY = r"[\[(](?:[-+\d\s.,e\[\]()]|nan|inf|True|False)*[\])]"
_VALUE = re.compile(
    rf"`(?P<code>[^`]+)`|(?P<array>{_ARRAY})"
    r"|(?<![\w.])(?P<number>-?\d+(?:\.\d+)?(?:e-?\d+)?|True|False|(?i:nan|inf))(?!\w|\.\d)"
)
# A lone number or a piece of code counts as a result only after a word such as these.
_RESULT_VERB = re.compile(
    r"(?i)\b(?:(?:giv|produc|becom)es|(?:return|print|output|yield|show|contain|emit)s|g[eo]t"
    r"|result|output|answer|namely)\b[\w :(]{0,20}$"
)
_CLAUSE = re.compile(
    r"(?<=[^\s\d][.,;])\s+(?![\[(]|[^\[(]*[\])])|(?<=\d[.,;])\s+(?=[A-Za-z]{2})(?!nan|inf)"
    r"|\s\(?(?=(?:but|while|whereas|instead of|rather than|should|expected|vs|not)\b)"
)
_WISH = re.compile(r"(?i)^(?:instead of|rather than|vs|not)\b|\b(?:should|ought|must)\b")
_FRAME = re.compile(r"File \"|\d+: \w+::|\[bt\]|at /")
# These apply to each list, so that case.toml stays within its limit.
_MOST_LINES, _LONGEST_LINE, _MOST_BYTES = 80, 300, 16_000


def find_reported(report: Report, script: Script | None) -> Reported:
    """Return the reporter's own lines, by what they say of the script's run."""
    own = script.lines if script and not script.attached else []
    post = passages(report, {line.number for line in own if not report.is_notebook})
    post = [each for each in post if each.role != "setup"]
    prints, notes = Prints(script.text if script else ""), script_comments(script) if script else []
    title = [report.title.value] if report.title else []
    told = title + _lines(x for x in (*post, *notes) if x.role != "expected")
    wished = _lines(x for x in (*post, *notes) if x.role == "expected")
    output = [x.text for x in shown_output(post, prints, takes_bare_values=True)]
    typed = []
    for comment, is_expected in _comments_on_prints(script, notes):
        first, *rest = _CLAUSE.split(comment)
        if is_expected:
            wished.append(comment)
        elif _is_output(first.rstrip(",;"), prints):
            typed.append(first.rstrip(",;"))
            told += rest
        else:
            told.append(comment)
    output = output or typed
    clauses = [clause for line in told if line not in output for clause in _CLAUSE.split(line)]
    wishes = [x for x in clauses if _WISH.search(x) or _is_about_reference(x)]
    expected = [x for x in wished if _is_output(x, prints)]
    expected += [value for x in (*wished, *wishes) for value in _values_in(x, is_loose=True)]
    return Reported(
        output=_bounded(output),
        values=_bounded(
            x for clause in clauses if clause not in wishes for x in _values_in(clause)
        ),
        expected=_bounded(expected),
        text=_bounded(x for x in told if not _FRAME.match(x)),
        alarm=prints.bug_message and prints.bug_message.strip()[:_LONGEST_LINE],
        has_checks=prints.asserts or bool(prints.bug_message),
        is_random=prints.is_random,
    )


def _lines(selected: Iterable[Passage]) -> list[str]:
    """Return the passages' lines, with a pasted one that ends in a colon joined to the next."""
    texts = ((each.is_pasted, "\n".join(x.text for x in each.lines)) for each in selected)
    joined = (text.replace(":\n", ": ") if is_pasted else text for is_pasted, text in texts)
    return [line for text in joined for line in text.splitlines()]


def _comments_on_prints(script: Script | None, notes: list[Passage]) -> Iterator[tuple[str, bool]]:
    """Yield each comment that is labelled or beside a print, and whether it is what should be."""
    roles = {line.number: (each.role, line.text) for each in notes for line in each.lines}
    code = ""
    for line in script.lines if script else ():
        statement, _, beside = line.text.partition("#")
        role, comment = roles.get(line.number, ("other", beside.strip()))
        code = statement if statement.strip() and line.number not in roles else code
        if comment and (role != "other" or "print(" in code):
            yield comment, role == "expected" or (role == "other" and _is_about_reference(code))


def _is_about_reference(text: str) -> bool:
    # TVM's own tensors have a method called `numpy`, and `np.` starts a call.
    text = re.sub(r"\.numpy\(|\bnp\.", "", text)
    return bool(REFERENCE.search(text)) and not OF_TVM.search(text)


def _is_output(text: str, prints: Prints) -> bool:
    """Return whether a line is only values, or starts as one of the script's prints does."""
    return prints.matches_print(text) or bool(Row(text).values and not Row(text).words)


def _values_in(clause: str, is_loose: bool = False) -> Iterator[str]:
    """Yield the arrays in a clause, and the numbers and code that it gives as a result."""
    for found in _VALUE.finditer(clause):
        value = found[found.lastgroup or 0]
        is_array = len(Row(value).values) > 1 and not Row(value).words
        is_result = find_unnegated(_RESULT_VERB, clause[: found.start()])
        if is_array or is_result or (is_loose and not Row(value).words):
            yield value


def _bounded(lines: Iterable[str]) -> tuple[str, ...]:
    """Return the first and the last of the distinct lines, without a long line's end."""
    kept, half = list(dict.fromkeys(x[:_LONGEST_LINE] for x in lines)), _MOST_LINES // 2
    kept = kept[:half] + kept[half:][-half:]
    while len(json.dumps(kept)) > _MOST_BYTES:
        del kept[len(kept) // 2]
    return tuple(kept)
