"""A script's output, cut to a size that lab can keep."""

import codecs
import collections
import re

_KEPT = 1 << 20  # characters at each end
_BLOCK = 1 << 18  # characters that are searched at a time, with as many on either side
_CONTEXT = 4000  # characters kept around a match, which is room for a traceback
# The first matches of a pattern may be only the script's source, as a traceback quotes it.
_MATCHES = 20
_MAX_PHRASES = 300


class Output:
    """Passes on the start and the end. Of the middle, it keeps what lab is going to look for.

    That is each of `patterns`, and the messages of the errors that `new_errors()` has given.
    """

    def __init__(self, patterns, new_errors, answer):
        self._new_errors, self._answer = new_errors, answer
        self._matches_left = collections.OrderedDict()
        for pattern in patterns:
            try:
                self._matches_left[re.compile(pattern, re.MULTILINE)] = _MATCHES
            except re.error:  # Lab's own Python is newer, and will still search both ends.
                continue
        self._phrases = {True: set(), False: set()}  # by whether their error fits the signature
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._sent = self._dropped = self._held = 0
        self._tail = collections.deque()
        self._before = ""
        self._rescued = []

    def add(self, data):
        text = self._decode(data, not data)
        if self._sent < _KEPT:
            self._sent += len(text)
            self._before = (self._before + text[-_CONTEXT:])[-_CONTEXT:]
            self._answer(output=text)
            return
        self._tail.append(text)
        self._held += len(text)
        if self._held > _KEPT + _BLOCK:
            held = "".join(self._tail)
            self._tail, self._held = collections.deque([held[-_KEPT:]]), _KEPT
            self._drop(held[:-_KEPT], held[-_KEPT : -_KEPT + _BLOCK])

    def _drop(self, text, after):
        self._dropped += len(text)
        window = self._before + text + after
        first, last = len(self._before), len(self._before) + len(text)
        self._before = window[:last][-_BLOCK:]
        spans = []
        for pattern, left in self._matches_left.items():
            found = left and pattern.search(window, max(0, first - _CONTEXT))
            while left and found and found.start() < last:
                spans.append(found.span())
                left -= 1
                found = pattern.search(window, found.end() + 1)
            self._matches_left[pattern] = left
        self._note_phrases()
        for phrases in self._phrases.values():
            for phrase in list(phrases):
                start = window.find(phrase, max(0, first - len(phrase)), last + len(phrase))
                if start >= 0:
                    spans.append((start, start + len(phrase)))
                    phrases.remove(phrase)
        self._rescue(window, spans)

    def _note_phrases(self):
        """The same parts of an error by which lab tells that it was printed."""
        for error in self._new_errors():
            phrases = self._phrases[error["wanted"]]
            if (error["wanted"] or not error.get("tolerated")) and len(phrases) < _MAX_PHRASES:
                lines = error["message"].strip().splitlines()
                phrases.update(line.strip()[:40] for line in lines[:1] + lines[-1:])
                phrases.add(error["type"])

    def _rescue(self, window, spans):
        kept_to = 0
        for start, end in sorted(spans):
            start = max(kept_to, start - _CONTEXT)
            if start > kept_to:  # at the start of a line, unless that is far off
                start = max(window.rfind("\n", 0, start) + 1, start - _CONTEXT, kept_to)
            if start > kept_to or not kept_to:
                self._rescued.append("\n[...]\n")
            kept_to = max(kept_to, end + _CONTEXT)
            self._rescued.append(window[start:kept_to])

    def finish(self):
        """Send what is still held. Returns whether any of the output was left out."""
        self.add(b"")
        if self._dropped:
            gap = "\n[lab left out most of %d characters here]" % self._dropped
            self._answer(output=gap + "".join(self._rescued) + "\n[...]\n")
        if self._tail:
            self._answer(output="".join(self._tail))
        return self._dropped > 0
