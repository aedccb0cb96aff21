"""Parse a number and its unit from a program's output. This module does no I/O."""

import math
import re
from typing import NamedTuple

from lab.errors import InputError

# This matches the text between a label and its number, as in `latency: 1.5`, `"latency": 1.5` and
# `latency (ms) = tensor([1.5])`.
BEFORE_NUMBER = r"""["']?(?:\s*[(\[][^\W\d]{1,8}[)\]])?\s*[:=]?\s*(?:[A-Za-z_][\w.]*\()?\[*\s*"""
# This matches everything that may belong to one number, so that a fragment such as the `1` of
# `1,900` is never mistaken for the whole value.
NUMBER = (
    r"[-+\u2212]?(?:\d|\.\d)(?:\d|[.,_':](?=\d)|\.(?![\w.])|[eE][-+]?(?=\d)"
    r"|[ \u00a0\u202f](?=\d{3}(?!\d))|(?:h|min|m) ?(?=\d[\d.]* ?(?:[hms]|$)))*"
)
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,_'\u00a0\u202f])\d{3}(\1\d{3})*(\.\d*)?")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:\.\d*)?)")
_SPELLED = re.compile(r"(?=.*[hm])(?:(\d+)h ?)?(?:(\d+)m(?:in)? ?)?(\d+\.?\d*)")
_UNIT = re.compile(r"[ \t]*([^\W\d_]+)(?!\w)")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "usec": 1e-6, "ms": 1e-3}
_SECONDS |= {"nsec": 1e-9, "msec": 1e-3, "min": 60, "minutes": 60, "h": 3600, "hours": 3600}
_SECONDS |= {"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3}
_SECONDS |= dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1)
_BYTES = {"B": 1.0, "bytes": 1.0, "KB": 1e3, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}
_BYTES |= {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
_COUNTS = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}


class Reading(NamedTuple):
    """A measured value and its unit."""

    value: float
    # The unit is empty if the number is not followed by a unit that lab knows.
    unit: str

    def value_in(self, unit: str) -> float:
        """Return the value converted to `unit`. Raise InputError if the units are incompatible."""
        if unit == self.unit:
            return self.value
        for sizes in (_SECONDS, _BYTES, _COUNTS):
            if unit in sizes and self.unit in sizes:
                return self.value * sizes[self.unit] / sizes[unit]
        raise InputError(
            f"--metric: one run prints its number with {unit or 'no unit'}, and another with "
            f"{self.unit or 'no unit'}.",
            "Make the script print it in one unit.",
        )


def read_number(text: str, following: str = "") -> Reading | None:
    """Parse the number at the start of `text`. `following` is the rest of the line after `text`.

    Return None if there is no finite number. Raise InputError if the number is ambiguous.
    """
    found = re.match(rf"{BEFORE_NUMBER}({NUMBER})", text)
    if not found:
        return None
    digits = found[1].replace("\u2212", "-")
    word = _UNIT.match(text[found.end() :] + following)
    unit = word[1] if word and any(word[1] in x for x in (_SECONDS, _BYTES, _COUNTS)) else ""
    if _PLAIN.fullmatch(digits):
        value = float(digits)
    elif grouped := _GROUPED.fullmatch(digits):
        value = float(digits.replace(grouped[1], ""))
    elif clock := _CLOCK.fullmatch(digits) or (unit == "s" and _SPELLED.fullmatch(digits)):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        value, unit = 3600 * hours + 60 * minutes + seconds, "s"
    else:
        raise InputError(
            f"--metric: the script printed {digits!r}, which can be read as more than one number.",
            "Print it with a decimal point and no spaces, or give a pattern whose group takes "
            "just the number, such as 'latency: ([\\d.]+)'.",
        )
    return Reading(value, unit) if math.isfinite(value) else None
