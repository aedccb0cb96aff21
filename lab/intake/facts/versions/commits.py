"""The hashes in a sentence that are commits of TVM."""

import re
from collections.abc import Iterator

from lab.intake.facts.versions.claim import Claim, Weight
from lab.intake.facts.versions.mentions import Mention
from lab.intake.facts.versions.sentences import Sentence

_HASH = re.compile(r"(?:(?<=[+-]g)|(?<![\w/.]))(?=[a-f]*\d)[0-9a-f]{7,40}(?![\w/]|\.\w)")
_LINK = re.compile(
    r"https?://github\.com/([\w.-]+/[\w.-]+)/(?:commits?|tree|pull/\d+/commits)/([0-9a-f]{7,40})"
)
_UPSTREAM = re.compile(r"(?:apache|dmlc)/(?:incubator-)?tvm", re.I)
_COMMIT_WORD = re.compile(
    r"commit|revision|\brev\b|hash|\bsha1?\b|\bHEAD\b|\bgit\b|checkout|\b(?:main|master|unity)\b",
    re.I,
)
# Words that may stand in a label beside "commit" without making it another project's.
_OWN_WORDS = re.compile(
    r"commit|revision|rev|hash|sha|head|git|id|checkout|version|latest|last|current|main|master"
    r"|unity|branch|source|buil[dt]|tested|from|on|at|with|the|is|my|i|am|m|use|using|upstream"
    r"|origin|code|number|log|found|reproduced|v|dev|and|of|this|short",
    re.I,
)
# The commit that brought a failure is not the one that the reporter ran.
_SUSPECTED = re.compile(r"\b(?:since|after|regress\w*|added|merged|chang\w+)\b[^,]{0,90}$", re.I)


def commits_in(sentence: Sentence, named: list[Mention], above: str) -> Iterator[Claim]:
    """`above` is the subject of the nearest labelled line before."""
    links = list(_LINK.finditer(sentence.text))
    found: list[tuple[str, int, Weight | None]] = []
    for link in (link for link in links if _UPSTREAM.fullmatch(link[1])):
        owner = _owner(named, start := link.start())
        found.append((link[2], start, owner.weight if owner else sentence.weight_at(start)))
    found += [
        (bare[0], bare.start(), _weight_of_hash(sentence, _owner(named, bare.start()), bare, above))
        for bare in _HASH.finditer(sentence.text)
        if not any(link[2].startswith(bare[0]) for link in links)
    ]
    for commit, position, weight in found:
        if weight and not _SUSPECTED.search(sentence.text[:position]):
            yield sentence.claim("commit", commit, weight)


def _weight_of_hash(
    sentence: Sentence, owner: Mention | None, found: re.Match[str], above: str
) -> Weight | None:
    before, after = sentence.text[: found.start()], sentence.text[found.end() :]
    called = _COMMIT_WORD.search(before[-40:])
    is_number = re.fullmatch(r"\d+(?:e\d+)?|\d+f(?:16|32|64)?", found[0])
    if is_number and (not called or re.fullmatch(r"20\d{6}", found[0])):
        return None
    # As in `pod-5d78c9869-x2x4f`, but not in `0.9-1a2b3c4-dirty` or `commit-1a2b3c4`.
    if re.search(r"\w-$", before) and re.match(r"-(?!dirty)\w", after):
        return None
    if owner and owner.subject == "tvm":
        return owner.weight
    is_foreign = _is_foreign(before, owner)
    if is_foreign and (owner or not re.search(r"(?i)\b(on|at|with) $", before)):
        return None
    if called and not is_foreign:
        nested = sentence.line.text.startswith(("  ", "\t")) and above not in ("", "tvm")
        weight = sentence.weight_at(called.start() + max(len(before) - 40, 0))
        return Weight.PASSING if nested or owner else weight
    is_told = not sentence.is_pasted and re.search(r"(?i)(\b(on|at|with|version)|^)\W*$", before)
    return Weight.PASSING if is_told or sentence.place == "environment" else None


def _owner(named: list[Mention], position: int) -> Mention | None:
    return next((mention for mention in reversed(named) if mention.start < position), None)


def _is_foreign(before: str, owner: Mention | None) -> bool:
    """Whether the words before a hash give it to another project, as in `relax commit: ...`."""
    if owner and owner.subject not in ("ubuntu", "debian", "other-os", "python"):
        return True
    words = re.findall(r"(?<![\d+-])[A-Za-z]+", re.sub(r"[+-]g$", "", before))
    return owner is None and len(words) <= 4 and not all(map(_OWN_WORDS.fullmatch, words))
