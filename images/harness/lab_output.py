"""Forwards a script's output to lab, and truncates the middle if the output is very long."""

import codecs
import collections
import re

_KEPT_PER_END = 1 << 20  # characters kept at the start, and again at the end
_BLOCK = 1 << 18  # characters that are searched at a time, with as many on either side
_CONTEXT = 4000  # characters kept around a match, which is room for a traceback
# Several matches of a pattern are kept, because the first ones may be only the script's source as
# quoted by a traceback.
_MAX_MATCHES = 20
_MAX_PHRASES = 300


class Output:
    """A stream that forwards the start and end of a script's output, and excerpts of the middle.

    The excerpts are what lab will search for: matches of `patterns`, and the messages of the errors
    that `new_errors()` returns.
    """

    def __init__(self, patterns, new_errors, send):
        self._new_errors, self._send = new_errors, send
        self._matches_left = collections.OrderedDict()
        for pattern in patterns:
            try:
                self._matches_left[re.compile(pattern, re.MULTILINE)] = _MAX_MATCHES
            except re.error:  # Lab's newer Python may accept it, and still searches both ends.
                continue
        # The key is whether the error matches the signature.
        self._phrases = {True: set(), False: set()}
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._sent = self._dropped = self._tail_length = 0
        self._tail = collections.deque()
        self._before = ""
        self._excerpts = []

    def add(self, data):
        text = self._decode(data, not data)
        if self._sent < _KEPT_PER_END:
            self._sent += len(text)
            self._before = (self._before + text[-_CONTEXT:])[-_CONTEXT:]
            self._send(output=text)
            return
        self._tail.append(text)
        self._tail_length += len(text)
        if self._tail_length > _KEPT_PER_END + _BLOCK:
            tail = "".join(self._tail)
            self._tail, self._tail_length = (
                collections.deque([tail[-_KEPT_PER_END:]]),
                _KEPT_PER_END,
            )
            self._drop(tail[:-_KEPT_PER_END], tail[-_KEPT_PER_END : -_KEPT_PER_END + _BLOCK])

    def _drop(self, text, after):
        """Discard `text` from the middle of the output, but save excerpts around any matches.

        `after` is the output that follows, so that a match can extend past the end of `text`.
        """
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
        self._collect_phrases()
        for phrases in self._phrases.values():
            for phrase in list(phrases):
                start = window.find(phrase, max(0, first - len(phrase)), last + len(phrase))
                if start >= 0:
                    spans.append((start, start + len(phrase)))
                    phrases.remove(phrase)
        self._save_excerpts(window, spans)

    def _collect_phrases(self):
        """Collect the phrases of newly caught errors that lab uses to see if they were printed."""
        for error in self._new_errors():
            phrases = self._phrases[error["wanted"]]
            if (error["wanted"] or not error.get("tolerated")) and len(phrases) < _MAX_PHRASES:
                lines = error["message"].strip().splitlines()
                phrases.update(line.strip()[:40] for line in lines[:1] + lines[-1:])
                phrases.add(error["type"])

    def _save_excerpts(self, window, spans):
        """Save each span of `window` with its surrounding context, merging overlaps."""
        kept_to = 0
        for start, end in sorted(spans):
            start = max(kept_to, start - _CONTEXT)
            if start > kept_to:  # Begin at the start of a line, unless that is far away.
                start = max(window.rfind("\n", 0, start) + 1, start - _CONTEXT, kept_to)
            if start > kept_to or not kept_to:
                self._excerpts.append("\n[...]\n")
            kept_to = max(kept_to, end + _CONTEXT)
            self._excerpts.append(window[start:kept_to])

    def finish(self):
        """Send the buffered output, and return whether any of the output was left out."""
        self.add(b"")
        if self._dropped:
            gap = "\n[lab left out most of %d characters here]" % self._dropped
            self._send(output=gap + "".join(self._excerpts) + "\n[...]\n")
        if self._tail:
            self._send(output="".join(self._tail))
        return self._dropped > 0
