"""Finds the software that a sentence names, and the version that it gives for each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lab.intake.facts.versions.claim import Claim, Weight
from lab.intake.facts.versions.sentences import Sentence
from lab.intake.facts.versions.software import CODE_NAMES, SUBJECT, subject_of, version_of

_NUMBER = (
    r"(?<![\d.])(?P<version>\d+(?:\.\d+)*"
    r"(?:(?:[._-]?| (?=dev))(?:dev|rc|post|git|svn|a|b)\d*(?![a-z]))*(?:\+\w[\w.]*\w)?)"
)
_FILLER = (
    r"""(?:[\s:=|(\["',@_.-]|->|\b(?:is|was|of|at|to|ver|release|toolkit|package|pip|pypi"""
    r"""|wheel|linux|gnu|tag|latest|stable|main|master|branch|runtime|installed|built|from|source"""
    r"""|used|the|server|desktop|nightly|cpu|gpu|id)\b|v(?=[\d. ])|versions?"""
    r"""|\((?:if|e\.g|please)[^)]*\))*?"""
)
_VERSION_AFTER_NAME = re.compile(_FILLER + _NUMBER, re.I)
# This matches a version further from its name, as in "The TVM version that I tried is 0.8" or
# "Python: the one from conda, 3.9.1".
_VERSION_FURTHER_ON = re.compile(
    r"(?!\W*\[)\D{0,60}?(?:\b(?:is|was|with|using|version|release|tag)\W+|[(,:] ?)v?(?=\d+\.\d)"
    + _NUMBER,
    re.I,
)
_VERSION_BEFORE_NAME = re.compile(
    r"(?:\b(?:the|using|use|with|on|version|release) v?|\bv)"
    + _NUMBER
    + r"(?: (?:(?:version|release|branch) )?of| version)? (?:the )?$",
    re.I,
)
# Every report is about TVM, so people give its version without its name.
_UNNAMED = re.compile(
    r"(?:^\W*|\b(?:the|on|in|at|to|with|of|is|us\w+|from|main|latest|version|release|tag|branch"
    r"|checkout|-b)\W+|[,(\]] ?['\"]?)v? ?(?=0\.)" + _NUMBER,
    re.I,
)
_NO_VERSION = re.compile(
    r"[a-z\d]|\.\d|-bit|\+(?!\w)|\s*(?:or|and) (?:later|newer|above|higher|older|earlier|below|up)"
    r"|,?\s+-?\d+\.\d|\s*(?:%|[mu]?s\b|sec|[GM]i?B\b|GFLOP|times\b|vs\b)",
    re.I,
)
_RANGE_END = re.compile(
    r"\s*(?:[-~\u2010-\u2015]+|\.{2,}|(?:up )?to|through|thru)\s*(?:[a-z]+ )?v?(\d+(?:\.\d+)*)",
    re.I,
)
_ANOTHER_VERSION = re.compile(r"\s*(?:,|/|&|\bor\b|\band\b)\s*v?(\d+(?:\.\d+)*)\b(?!-bit)")
_NOT_HOST_SOFTWARE = re.compile(r"\b(?:driver\W*|(?:used to build|arm|cross)\W?)$", re.I)
_UNITY = re.compile(r"\[unity\]|\bunity\W+branch|(?:branch|tvm)\W+(?:the )?unity\b", re.I)


@dataclass(frozen=True)
class Mention:
    """One occurrence of a software name, such as "LLVM" or "PyTorch", in a sentence of a report."""

    subject: str
    spelling: str
    rest: str  # the text after the name, up to the next software name
    sentence: Sentence
    start: int

    @property
    def before(self) -> str:
        return self.sentence.text[: self.start]

    @property
    def is_label(self) -> bool:
        """Return whether the name is used as a label, as in `LLVM: 15` or `tvm_version = 0.8`."""
        return bool(re.match(r"""(?:[ _]version)?["']? ?[:=]""", self.rest, re.I))

    @property
    def weight(self) -> Weight:
        weight = self.sentence.weight_at(self.start)
        return max(weight, Weight.LISTED) if self.is_label else weight

    def claim(self, value: str, doubt: str | None = None) -> Claim:
        return self.sentence.claim(self.subject, value, self.weight, doubt)


def mentions(sentence: Sentence) -> list[Mention]:
    found = list(SUBJECT.finditer(sentence.text))
    ends = [match.start() for match in found[1:]] + [len(sentence.text)]
    return [
        Mention(
            subject_of(match), match[0], sentence.text[match.end() : end], sentence, match.start()
        )
        for match, end in zip(found, ends, strict=False)
    ]


def versions_in(sentence: Sentence, named: list[Mention]) -> Iterator[Claim]:
    """Yield a claim for each version that a sentence gives; `named` is the software it mentions."""
    for mention in named:
        read = _other_os_claim if mention.subject == "other-os" else _version_claim
        if claim := read(mention):
            yield claim
    if not sentence.is_pasted or sentence.place == "environment":
        yield from _unnamed_tvm_versions(sentence, named)
        if _UNITY.search(sentence.text):
            yield sentence.claim("branch", "unity", Weight.PASSING)


def _version_claim(mention: Mention) -> Claim | None:
    """Return a claim for the version written after or before a software name, or None."""
    subject, rest = mention.subject, mention.rest[:160]
    if _NOT_HOST_SOFTWARE.search(mention.before):
        return None
    if subject == "python":
        # Skip the first 3 in `python3: 3.8`.
        rest = re.sub(r"^3(?=[ :])(?=\W*(?:version\W*)?3\.)", "", rest)
    found = _VERSION_AFTER_NAME.match(rest)
    if found and (value := _version_in_match(subject, found)):
        return mention.claim(value, _doubt(mention, value, rest[found.end() :]))
    for name, value in CODE_NAMES.get(subject, {}).items():
        if re.match(rf"\W*{name}\b", rest, re.I):
            return mention.claim(value)
    if value := _version_in_match(subject, _VERSION_BEFORE_NAME.search(mention.before[-60:])):
        return mention.claim(value, "the version comes before the name")
    is_about_version = mention.is_label or "version" in f"{mention.before[-20:]}{rest[:20]}".lower()
    if is_about_version and (value := _version_in_match(subject, _VERSION_FURTHER_ON.match(rest))):
        return mention.claim(value, "other words separate the name from the version")
    return None


def _version_in_match(subject: str, found: re.Match[str] | None) -> str | None:
    """Return the normalized version in the match `found`, or None if it is not one of `subject`.

    Measurements, bounds such as "3.8 or later", and ranges are rejected.
    """
    if found is None:
        return None
    after = re.sub(r"^(?i:lts|\.x)", "", found.string[found.end() :])
    if _NO_VERSION.match(after) or _is_range(subject, found["version"], after):
        return None
    return version_of(subject, found["version"])


def _is_range(subject: str, version: str, after: str) -> bool:
    """Return whether `version` and the text `after` it form a range, such as "3.10 to 3.13".

    `9.4.0-1ubuntu1` and `0.9.0-12-gabc1234` are not ranges, because what follows the dash is not a
    later version.
    """
    end = _RANGE_END.match(after)
    if end is None or not version_of(subject, end[1]) or ("." in version) != ("." in end[1]):
        return False
    low, high = ([int(part) for part in re.findall(r"\d+", x)] for x in (version, end[1]))
    return low < high


def _doubt(mention: Mention, value: str, after: str) -> str | None:
    """Return the reason why a mentioned version is only a guess, or None if it is certain."""
    if (other := _ANOTHER_VERSION.match(after)) and version_of(mention.subject, other[1]):
        return f"the line also gives {other[1]}"
    if re.match(r"\W{1,2}(?:dev|nightly|snapshot)\b", after, re.I):
        return "the line calls it a development version"
    if mention.subject == "cuda" and "driver" in mention.sentence.text.lower()[: mention.start]:
        return "it may be the CUDA version of the driver, not of the toolkit"
    is_decimal = re.fullmatch(r"\d+\.\d+", value) and "version" not in mention.rest.lower()
    is_result = mention.is_label and mention.sentence.place == "result"
    if is_decimal and is_result and mention.subject != "ubuntu":
        return "it may be a measured value"
    return None


def _other_os_claim(mention: Mention) -> Claim | None:
    """Return a claim for an operating system that lab has no image for, such as macOS, or None.

    No version is needed if the context shows that the reporter uses the system.
    """
    found = _VERSION_AFTER_NAME.match(mention.rest[:40])
    has_preposition = re.search(
        r"\b(?:on|in|under|for|using|my|is)\b[\w ]{0,12}\W*$", mention.before, re.I
    )
    # These are also ordinary terms: pooling has windows, and a network has MACs.
    is_word = mention.spelling in ("windows", "MAC") and not re.match(
        r" ?(7|1[01])\b", mention.rest
    )
    if is_word and not re.search(r"(?:\b(?:on|in|under|using)|^|[:\[,]) ?$", mention.before):
        return None
    if not (has_preposition or found or mention.weight > Weight.IMPLIED):
        return None
    return mention.claim(f"{mention.spelling} {found['version'] if found else ''}".strip())


def _unnamed_tvm_versions(sentence: Sentence, named: list[Mention]) -> Iterator[Claim]:
    """Yield a low-weight TVM claim for each 0.x version that is not attached to a software name."""
    if re.match(r"\W*\[\d\d:\d\d", sentence.text):  # A timestamp marks a line of a log.
        return
    for found in _UNNAMED.finditer(sentence.text):
        start = found.start("version")
        near = [mention for mention in named if -40 < mention.start - start < 25]
        if any(
            x.subject not in ("tvm", "ubuntu", "other-os") and _could_own_number(x, start)
            for x in near
        ):
            continue
        around = sentence.text[max(start - 12, 0) : found.end() + 10]
        is_version = re.search(r"dev|rc|\bv ?0|version|release|branch|\btag", around, re.I)
        is_entry = sentence.place == "environment" and found["version"].count(".") > 1
        if (is_version or is_entry) and (value := _version_in_match("tvm", found)):
            doubt = "the line does not say that this is the version of TVM"
            yield sentence.claim("tvm", value, Weight.PASSING, doubt)


def _could_own_number(mention: Mention, position: int) -> bool:
    """Return whether the number at `position` could be the version of the mentioned software."""
    found = _VERSION_AFTER_NAME.match(mention.rest[:160])
    end = mention.start + len(mention.spelling) + (found.end() if found else 0)
    return not found or mention.start < position < end
