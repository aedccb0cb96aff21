"""Reads a report that is a Jupyter notebook, either alone or pasted below a title."""

import json
import re
from typing import Any

from lab.errors import InputError
from lab.intake.report import Block, Found, Line, Report
from lab.intake.text.lines import plain_text

_START = re.compile(r'\{\s*"(?:cells|metadata|nbformat|nbformat_minor)"\s*:')


def read_notebook(lines: list[Line]) -> Report | None:
    """Parse the Jupyter notebook in `lines` as a report, or return None if there is no notebook."""
    given = "\n".join(line.text for line in lines)
    problem = None
    # Try the unchanged text first, because straightening curly quotes inside a JSON string would
    # make the JSON invalid.
    for text in (given, plain_text(given)):
        start = _START.search(text)
        if start is None or '"cell_type"' not in text:
            continue
        try:
            document, _ = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            return _report(document, lines, text.count("\n", 0, start.start()))
        except json.JSONDecodeError as error:
            problem = f"its JSON breaks at line {error.lineno}: {error.msg}"
        except (AttributeError, KeyError, TypeError, RecursionError):
            problem = "its cells are not in the format of Jupyter 4"
    if problem is None:
        return None
    raise InputError(
        f"The report is a notebook, but {problem}.",
        "Save it again from Jupyter, or paste its code and its error as text.",
    )


class _Locator:
    """Maps the text of notebook cells to lines of the notebook's JSON, so values can cite them."""

    def __init__(self, lines: list[Line], start: int) -> None:
        self.file = [Line(line.number, plain_text(line.text)) for line in lines[start:]]
        self.cells = [i for i, line in enumerate(self.file) if '"cell_type"' in line.text] or [0]

    def lines(self, cell: int, value: str | list[str], separator: str = "") -> list[Line]:
        """Split `value`, a text from the given cell, into lines numbered as in the JSON file."""
        at = self.cells[min(cell, len(self.cells) - 1)]
        stop = self.cells[cell + 1] if cell + 1 < len(self.cells) else len(self.file)
        result = []
        whole = value if isinstance(value, str) else separator.join(value)
        for text in plain_text(whole).splitlines():
            needle = json.dumps(text[:40], ensure_ascii=False)[1:-1]
            ahead = range(at, min(stop, at + 500))
            at = next((i for i in ahead if needle in self.file[i].text), at)
            result.append(Line(self.file[at].number, text.rstrip()))
        return result


def _report(document: Any, lines: list[Line], start: int) -> Report:
    """Build a `Report` from a notebook's parsed JSON, which begins at index `start` of `lines`."""
    above = [Line(line.number, plain_text(line.text).strip()) for line in lines[:start]]
    report = Report([Block("prose", above)], is_notebook=True)
    locator = _Locator(lines, start)
    for index, cell in enumerate(document["cells"]):
        source = locator.lines(index, cell.get("source", ""))
        report.blocks.append(Block("code" if cell["cell_type"] == "code" else "prose", source))
        for output in cell.get("outputs", []):
            if output.get("output_type") == "error":
                shown = locator.lines(index, output.get("traceback", []), "\n")
                name = output["ename"]
                if not any(line.text.startswith(name) for line in shown):
                    shown += locator.lines(index, f"{name}: {output.get('evalue', '')}")
            else:
                shown = locator.lines(index, output.get("text", ""))
            report.blocks.append(Block("output", shown))
    version = document.get("metadata", {}).get("language_info", {}).get("version")
    if isinstance(version, str) and re.fullmatch(r"\d+\.\d+(\.\d+)?", version):
        stated = (line for line in reversed(locator.file) if f'"{version}"' in line.text)
        report.python = Found(version, next(stated, None))
    return report
