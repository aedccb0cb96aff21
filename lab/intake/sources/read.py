"""Reads the text of a bug report from a file, standard input, GitHub or the TVM forum."""

import re
import sys
from pathlib import Path

from lab.errors import InputError
from lab.intake.remote import FILE_ADVICE, Sites
from lab.intake.sources.sites import ALL_SITES
from lab.settings import Settings
from lab.text import decode

MAX_REPORT_BYTES = 20 * 1024 * 1024
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")


def read_source(source: str, settings: Settings, sites: Sites) -> str:
    """Return the text of the report at `source`: a path, `-`, an issue number or a URL."""
    if source == "-" or Path(source[:200]).is_file():
        return read_file(source)
    for site in ALL_SITES:
        if text := site.fetch(source, settings, sites):
            return str(text)
    if re.match(r"https?://|(?:www\.)?github\.com/|discuss\.tvm\.", source):
        raise InputError(
            f"{source} is neither a GitHub issue nor a topic of the TVM forum.",
            f"Give one such as {sites.github}/apache/tvm/issues/6432. {FILE_ADVICE}",
        )
    return read_file(source)


def read_file(source: str) -> str:
    """Return the text of the file `source`, or of standard input if `source` is `-`.

    Raise `InputError` if the input is unreadable, too large, binary or empty.
    """
    name = "Standard input" if source == "-" else source
    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            data = file.read(MAX_REPORT_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read {source}: {error.strerror}.",
            "Give a file, `-` for standard input, a GitHub issue's number or address, "
            "or a TVM forum address.",
        ) from error
    if len(data) > MAX_REPORT_BYTES:
        raise InputError(
            f"{name} is over {MAX_REPORT_BYTES // 2**20} MB, too large for a report.",
            "Cut it down to the script, the error and the versions; give data with --attach.",
        )
    text = decode(data)
    sample = text[:8192]
    if len(_CONTROL.findall(sample)) > len(sample) / 100 or text[:5] == "%PDF-":
        raise InputError(
            f"{name} is a binary file, or text in an encoding that lab does not read.",
            "Give the report's text in UTF-8, and add models or zip files with --attach. "
            "An ONNX model needs no import: `lab run model.onnx`.",
        )
    if not text.strip():
        raise InputError(f"{name} is empty.", "Give the text of a bug report.")
    return text
