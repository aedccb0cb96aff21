"""Describes a signature in plain words, showing sample text in place of regular expressions."""

import re
import textwrap

from lab.case.model import Signature
from lab.outcome.excerpt import pattern_parts

# These patterns replace the parts of a message that differ from run to run.
ANY_NUMBER = r"-?(?:\d[-+.e\d]*|nan|inf)"
MASKS = {"address": "0x[0-9a-fA-F]+", "path": r"\S+", "hash": "[0-9a-f]+", "secret": ".+"}
# numpy's assertion message has the same first line whether the values, shapes or dtypes differ.
NUMPY_LAYOUT = r"[\s\S]*\((?:shapes|dtypes) "
_SAMPLES = {
    ANY_NUMBER: "<number>",
    MASKS["address"]: "<address>",
    MASKS["path"]: "<path>",
    MASKS["hash"]: "<hash>",
    **dict.fromkeys((r"[\s\S]*?", r"[\s\S]*", ".*?", ".*", ".+"), "..."),
    **dict.fromkeys((r"\d+", r"\d*"), "<digits>"),
    **dict.fromkeys((r"\s+", r"\s*", " *", " +"), " "),
    **dict.fromkeys((r"\A", r"\b", "^", "$"), ""),
}
_TOKEN = re.compile("|".join([*map(re.escape, _SAMPLES), r"\\\W", "(?s:.)"]))
_ENDINGS = {f"(?!{NUMPY_LAYOUT})": " about values", NUMPY_LAYOUT: " about shapes or types"}
_KINDS = {"ok": "a run that ends well", "exit": "an exit code", "oom": "running out of memory"}
_ORIGINS = {"thread": "in a thread", "worker": "in a child process", "caught": "caught"}
_MAX_PARTS = 2
_LONGEST_PATTERN = 100


def describe(signature: Signature) -> str:
    """Return a one-line, human-readable description of a signature."""
    parts = [" or ".join(signature.types) or _KINDS.get(signature.kind or "", signature.kind or "")]
    if signature.message:
        parts.append(f"with the message {readable(signature.message)}")
    if signature.output:
        parts.append(f"{'and ' * any(parts)}the output {readable(signature.output)}")
    if signature.frames:
        parts.append(f"in {' > '.join(signature.frames)}")
    if signature.statement:
        parts.append(f"at `{one_line(signature.statement)}`")
    if signature.callers:
        parts.append(f"from `{one_line(signature.callers[-1])}`")
    if signature.test:
        parts.append(f"in the test {signature.test}")
    if signature.origin:
        parts.append(f"({_ORIGINS[signature.origin]})")
    return " ".join(filter(None, parts)) + (" (a guess)" if signature.guess else "")


def readable(pattern: str) -> str:
    """Return a readable form of a regular expression: a quoted sample of the text that it matches.

    A pattern that is too complex for a sample is shown as it is, between slashes.
    """
    parts = pattern_parts(pattern)
    more = len(parts) - _MAX_PARTS
    return " and ".join([*map(_sample, parts[:_MAX_PARTS]), *[f"{more} more"] * (more > 0)])


def _sample(pattern: str) -> str:
    ending = next((ending for ending in _ENDINGS if pattern.endswith(ending)), "")
    pieces = []
    for token in _TOKEN.findall(pattern.removesuffix(ending)):
        if token in "\\[](){}|*+?":
            return f"/{pattern[:_LONGEST_PATTERN]}{'...' * (len(pattern) > _LONGEST_PATTERN)}/"
        pieces.append(_SAMPLES.get(token, token[-1]))
    return f'"{" ".join("".join(pieces).split())}"{_ENDINGS.get(ending, "")}'


def one_line(statement: str) -> str:
    return textwrap.shorten(statement, 160, placeholder=" ...")
