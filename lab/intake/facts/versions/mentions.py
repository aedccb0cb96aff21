"""The versions that a sentence gives to the software that it names."""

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
_NEXT_TO = re.compile(_FILLER + _NUMBER, re.I)
# "The TVM version that I tried is 0.8", "Python: the one from conda, 3.9.1"
_FURTHER_ON = re.compile(
    r"(?!\W*\[)\D{0,60}?(?:\b(?:is|was|with|using|version|release|tag)\W+|[(,:] ?)v?(?=\d+\.\d)"
    + _NUMBER,
    re.I,
)
_IN_FRONT = re.compile(
    r"(?:\b(?:the|using|use|with|on|version|release) v?|\bv)"
    + _NUMBER
    + r"(?: (?:(?:version|release|branch) )?of| version)? (?:the )?$",
    re.I,
)
# TVM is what a report is about, so people leave its name out.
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
_ANOTHER = re.compile(r"\s*(?:,|/|&|\bor\b|\band\b)\s*v?(\d+(?:\.\d+)*)\b(?!-bit)")
_NOT_THE_HOSTS = re.compile(r"\b(?:driver\W*|(?:used to build|arm|cross)\W?)$", re.I)
_UNITY = re.compile(r"\[unity\]|\bunity\W+branch|(?:branch|tvm)\W+(?:the )?unity\b", re.I)


@dataclass(frozen=True)
class Mention:
    subject: str
    spelling: str
    rest: str  # up to the next subject
    sentence: Sentence
    start: int

    @property
    def before(self) -> str:
        return self.sentence.text[: self.start]

    @property
    def is_label(self) -> bool:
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
    for mention in named:
        read = _system if mention.subject == "other-os" else _version
        if claim := read(mention):
            yield claim
    if not sentence.is_pasted or sentence.place == "environment":
        yield from _unnamed(sentence, named)
        if _UNITY.search(sentence.text):
            yield sentence.claim("branch", "unity", Weight.PASSING)


def _version(mention: Mention) -> Claim | None:
    subject, rest = mention.subject, mention.rest[:160]
    if _NOT_THE_HOSTS.search(mention.before):
        return None
    if subject == "python":
        rest = re.sub(r"^3(?=[ :])(?=\W*(?:version\W*)?3\.)", "", rest)  # `python3: 3.8`
    found = _NEXT_TO.match(rest)
    if found and (value := _value(subject, found)):
        return mention.claim(value, _doubt(mention, value, rest[found.end() :]))
    for name, value in CODE_NAMES.get(subject, {}).items():
        if re.match(rf"\W*{name}\b", rest, re.I):
            return mention.claim(value)
    if value := _value(subject, _IN_FRONT.search(mention.before[-60:])):
        return mention.claim(value, "the version stands before the name")
    is_about_version = mention.is_label or "version" in f"{mention.before[-20:]}{rest[:20]}".lower()
    if is_about_version and (value := _value(subject, _FURTHER_ON.match(rest))):
        return mention.claim(value, "other words stand between the name and the version")
    return None


def _value(subject: str, found: re.Match[str] | None) -> str | None:
    if found is None:
        return None
    after = re.sub(r"^(?i:lts|\.x)", "", found.string[found.end() :])
    if _NO_VERSION.match(after) or _is_range(subject, found["version"], after):
        return None
    return version_of(subject, found["version"])


def _is_range(subject: str, version: str, after: str) -> bool:
    """In `9.4.0-1ubuntu1` and `0.9.0-12-gabc1234`, what follows the dash is no later version."""
    end = _RANGE_END.match(after)
    if end is None or not version_of(subject, end[1]) or ("." in version) != ("." in end[1]):
        return False
    low, high = ([int(part) for part in re.findall(r"\d+", x)] for x in (version, end[1]))
    return low < high


def _doubt(mention: Mention, value: str, after: str) -> str | None:
    if (other := _ANOTHER.match(after)) and version_of(mention.subject, other[1]):
        return f"the line also gives {other[1]}"
    if re.match(r"\W{1,2}(?:dev|nightly|snapshot)\b", after, re.I):
        return "the line calls it a development version"
    if mention.subject == "cuda" and "driver" in mention.sentence.text.lower()[: mention.start]:
        return "it may be the driver's, not the toolkit's"
    is_decimal = re.fullmatch(r"\d+\.\d+", value) and "version" not in mention.rest.lower()
    is_result = mention.is_label and mention.sentence.place == "result"
    if is_decimal and is_result and mention.subject != "ubuntu":
        return "it may be a measured value"
    return None


def _system(mention: Mention) -> Claim | None:
    """A system that lab has no image of. Its name alone is a statement, in the right place."""
    found = _NEXT_TO.match(mention.rest[:40])
    is_place = re.search(
        r"\b(?:on|in|under|for|using|my|is)\b[\w ]{0,12}\W*$", mention.before, re.I
    )
    # Pooling has windows too, and a network has MACs.
    is_word = mention.spelling in ("windows", "MAC") and not re.match(
        r" ?(7|1[01])\b", mention.rest
    )
    if is_word and not re.search(r"(?:\b(?:on|in|under|using)|^|[:\[,]) ?$", mention.before):
        return None
    if not (is_place or found or mention.weight > Weight.HINT):
        return None
    return mention.claim(f"{mention.spelling} {found['version'] if found else ''}".strip())


def _unnamed(sentence: Sentence, named: list[Mention]) -> Iterator[Claim]:
    if re.match(r"\W*\[\d\d:\d\d", sentence.text):  # a line of a log
        return
    for found in _UNNAMED.finditer(sentence.text):
        start = found.start("version")
        near = [mention for mention in named if -40 < mention.start - start < 25]
        if any(x.subject not in ("tvm", "ubuntu", "other-os") and _is_open(x, start) for x in near):
            continue
        around = sentence.text[max(start - 12, 0) : found.end() + 10]
        is_version = re.search(r"dev|rc|\bv ?0|version|release|branch|\btag", around, re.I)
        is_entry = sentence.place == "environment" and found["version"].count(".") > 1
        if (is_version or is_entry) and (value := _value("tvm", found)):
            doubt = "the line does not say that it is TVM's"
            yield sentence.claim("tvm", value, Weight.PASSING, doubt)


def _is_open(mention: Mention, position: int) -> bool:
    """Whether the number at `position` could be this subject's."""
    found = _NEXT_TO.match(mention.rest[:160])
    end = mention.start + len(mention.spelling) + (found.end() if found else 0)
    return not found or mention.start < position < end
