"""Finds the hashes in a sentence that refer to commits of TVM."""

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
# These words can appear in a label next to "commit" without implying another project.
_NEUTRAL_WORDS = re.compile(
    r"commit|revision|rev|hash|sha|head|git|id|checkout|version|latest|last|current|main|master"
    r"|unity|branch|source|buil[dt]|tested|from|on|at|with|the|is|my|i|am|m|use|using|upstream"
    r"|origin|code|number|log|found|reproduced|v|dev|and|of|this|short",
    re.I,
)
# These words introduce the commit that caused a failure, not the commit that the reporter ran.
_SUSPECTED = re.compile(r"\b(?:since|after|regress\w*|added|merged|chang\w+)\b[^,]{0,90}$", re.I)


def commits_in(sentence: Sentence, named: list[Mention], previous_subject: str) -> Iterator[Claim]:
    """Yield a claim for each TVM commit that a sentence gives as a hash or a GitHub link.

    `named` lists the software that the sentence mentions. `previous_subject` is the software on the
    nearest labelled line above, to which an indented line may belong.
    """
    links = list(_LINK.finditer(sentence.text))
    found: list[tuple[str, int, Weight | None]] = []
    for link in (link for link in links if _UPSTREAM.fullmatch(link[1])):
        owner = _mention_before(named, start := link.start())
        found.append((link[2], start, owner.weight if owner else sentence.weight_at(start)))
    found += [
        (
            bare[0],
            bare.start(),
            _weight_of_hash(sentence, _mention_before(named, bare.start()), bare, previous_subject),
        )
        for bare in _HASH.finditer(sentence.text)
        if not any(link[2].startswith(bare[0]) for link in links)
    ]
    for commit, position, weight in found:
        if weight and not _SUSPECTED.search(sentence.text[:position]):
            yield sentence.claim("commit", commit, weight)


def _weight_of_hash(
    sentence: Sentence, owner: Mention | None, found: re.Match[str], previous_subject: str
) -> Weight | None:
    """Return how reliably the hash `found` names the reporter's TVM commit, or None if not at all.

    `owner` is the software mentioned last before the hash.
    """
    before, after = sentence.text[: found.start()], sentence.text[found.end() :]
    commit_word = _COMMIT_WORD.search(before[-40:])
    is_number = re.fullmatch(r"\d+(?:e\d+)?|\d+f(?:16|32|64)?", found[0])
    if is_number and (not commit_word or re.fullmatch(r"20\d{6}", found[0])):
        return None
    # Skip part of a name like `pod-5d78c9869-x2x4f`, but keep `0.9-1a2b3c4-dirty` and
    # `commit-1a2b3c4`.
    if re.search(r"\w-$", before) and re.match(r"-(?!dirty)\w", after):
        return None
    if owner and owner.subject == "tvm":
        return owner.weight
    is_foreign = _is_foreign(before, owner)
    if is_foreign and (owner or not re.search(r"(?i)\b(on|at|with) $", before)):
        return None
    if commit_word and not is_foreign:
        nested = sentence.line.text.startswith(("  ", "\t")) and previous_subject not in ("", "tvm")
        weight = sentence.weight_at(commit_word.start() + max(len(before) - 40, 0))
        return Weight.PASSING if nested or owner else weight
    is_in_prose = not sentence.is_pasted and re.search(
        r"(?i)(\b(on|at|with|version)|^)\W*$", before
    )
    return Weight.PASSING if is_in_prose or sentence.place == "environment" else None


def _mention_before(named: list[Mention], position: int) -> Mention | None:
    """Return the last mention of software before `position` in the sentence, or None."""
    return next((mention for mention in reversed(named) if mention.start < position), None)


def _is_foreign(before: str, owner: Mention | None) -> bool:
    """Return whether the text before a hash names another project, as in `relax commit: ...`."""
    if owner and owner.subject not in ("ubuntu", "debian", "other-os", "python"):
        return True
    words = re.findall(r"(?<![\d+-])[A-Za-z]+", re.sub(r"[+-]g$", "", before))
    return owner is None and len(words) <= 4 and not all(map(_NEUTRAL_WORDS.fullmatch, words))
