"""Other people's text in Markdown. Code is inert there: it makes no link, markup or mention."""

import re
from collections.abc import Sequence

from lab.text import plain, redact


def code(text: str) -> str:
    """A code span, on one line."""
    text = " ".join(plain(redact(text)).split())
    ticks = _fence(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else text and f"`{text}`"


def block(text: str, language: str = "text") -> str:
    """A fenced block. Output is cleaned, while a program stays exactly as it is."""
    text = plain(redact(text)) if language == "text" else text
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = (
        [cell.replace("|", "\\|") for cell in row] for row in (head, ["---"] * len(head), *rows)
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))
