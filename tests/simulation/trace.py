"""The virtual clock, and the record of all that happened."""

import hashlib
from collections import Counter

from tests.batch.sim import EPOCH


class Trace:
    def __init__(self):
        self.now = float(EPOCH)
        self.counts = Counter()
        self._entries = []

    def __len__(self):
        return len(self._entries)

    def note(self, who, *words):
        self._entries.append((self.now, who, words))

    def count(self, what, *words, who=""):
        self.counts[what] += 1
        self.note(who, what, *words)

    def lines(self):
        for now, who, words in self._entries:
            yield f"{now - EPOCH:9.3f} {who:4} {' '.join(map(str, words))}".rstrip()

    def digest(self):
        return hashlib.sha256("\n".join(self.lines()).encode()).hexdigest()
