"""Clean, decode, parse and format text that users typed or that scripts printed."""

import re
from collections.abc import Sequence

_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # titles, links, the clipboard
    r"|\x1b[ -/]*[0-~]?"
)
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECRET = re.compile(r"(?<=://)[^/\s]+@|(?<=/t/)[\w-]{8,}(?=/)")
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


def strip_escapes(text: str) -> str:
    """Return `text` without terminal escape sequences and control characters."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text))


def redact(text: str) -> str:
    """Return `text` with the passwords and tokens in its URLs replaced by `***`."""
    return _SECRET.sub(lambda found: "***@" if found[0].endswith("@") else "***", text)


def decode(data: bytes) -> str:
    """Decode a text file's bytes and normalise its line endings.

    The file may be UTF-8, Windows-1252, or UTF-16 or UTF-32 with a BOM.
    """
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return re.sub(r"\r\n?", "\n", text)


def decode_output(data: bytes | bytearray) -> str:
    """Decode a program's output as UTF-8, with the replacement character for invalid bytes."""
    return data.decode(errors="replace")


def is_hash(text: str) -> bool:
    """Return whether `text` looks like a full or abbreviated git commit hash."""
    return re.fullmatch(r"[0-9a-fA-F]{7,40}", text) is not None


def parse_size(text: str) -> int:
    """Parse a size such as `512M`, `4g` or `1.5 GiB` into bytes.

    Units are powers of 1024, as in Docker.
    """
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", text.strip().lower())
    if not found:
        raise ValueError(f"{text!r} is not a size such as 512M or 4G")
    return int(float(found[1]) * _UNITS[found[2]])


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}"
        size /= 1024
    return f"{size:.1f} GB"


def format_seconds(seconds: float) -> str:
    """Format a short time to three digits, in s, ms or µs."""
    unit, size = next(x for x in (("s", 1), ("ms", 1e-3), ("µs", 0)) if seconds >= x[1])
    return f"{float(f'{seconds / (size or 1e-6):.3g}'):g} {unit}"


def last_lines(text: str, count: int = 12) -> str:
    return "\n".join(strip_escapes(text).strip().splitlines()[-count:])


def listed(lines: Sequence[str], most: int, separator: str = "\n") -> str:
    """Join the first `most` of `lines`, and add "and N more" if any are left out."""
    more = [f"and {len(lines) - most} more"] if len(lines) > most else []
    return separator.join([*lines[:most], *more])


def counted(number: int, noun: str) -> str:
    """Return the number followed by the noun in singular or plural, as in "1 run" or "2 runs"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"
