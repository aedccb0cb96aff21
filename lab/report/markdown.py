"""Put untrusted text into Markdown as code, where it cannot become a link, markup or a mention."""

import re
from collections.abc import Sequence

from lab.text import redact, strip_escapes


def code(text: str) -> str:
    """Return `text` as a one-line Markdown code span, with credentials redacted."""
    text = " ".join(strip_escapes(redact(text)).split())
    ticks = _fence(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else text and f"`{text}`"


def block(text: str, language: str = "text") -> str:
    """Return `text` as a fenced Markdown code block.

    Credentials and terminal escapes are removed if `language` is "text". Source code in any other
    language is kept exactly as it is.
    """
    text = strip_escapes(redact(text)) if language == "text" else text
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = (
        [cell.replace("|", "\\|") for cell in row] for row in (head, ["---"] * len(head), *rows)
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _fence(text: str, minimum: int) -> str:
    """Return at least `minimum` backticks, and more than any run of backticks in `text`."""
    return "`" * max(minimum, 1 + max(map(len, re.findall("`+", text)), default=0))
