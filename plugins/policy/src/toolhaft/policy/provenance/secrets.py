"""Recognises secret values in a call, from their digests alone."""

from __future__ import annotations

from collections.abc import Iterable
from zlib import crc32

from toolhaft.policy.provenance.digests import Digests
from toolhaft.policy.provenance.disguises import readings, spellings, squeezed, words_of

# A shorter secret counts only as a word of its own, since most texts would hold it by chance.
_HEAD = 4
# So few bits of a secret's head tell where to try a digest, and next to nothing about the secret.
_HINT_MASK = 0xFFF


class Secrets(Digests):
    """The secrets of a conversation. A note holds a hint, a length, and where the secret came from."""

    _indexed = 0
    _lengths: dict[int, set[int]]

    def learn(self, secrets: Iterable[tuple[str, str]]) -> None:
        """Store each secret, which comes with the name of its source. It blocks."""
        notes = {}
        for secret, source in secrets:
            for spelling in filter(None, spellings(secret)):
                data = spelling.encode(errors="replace")
                notes[self.of(spelling)] = f"{crc32(data[:_HEAD], self._seed) & _HINT_MASK} {len(data)} {source}"
        self.add(notes)

    def source_in(self, text: str) -> str | None:
        """Where a secret that `text` holds came from, or None if it holds none."""
        if not self.found:
            return None
        lengths, seed = self._lengths_by_hint(), self._seed
        for reading in readings(text):
            data = squeezed(reading).encode()
            tries = [
                data[at : at + length].decode(errors="replace")
                for at in range(len(data) - _HEAD + 1)
                if (hint := crc32(data[at : at + _HEAD], seed) & _HINT_MASK) in lengths
                for length in lengths[hint]
            ]
            if -1 in lengths:
                tries += [word for word in words_of(reading) if len(word) < _HEAD]
            tries += [chunk for chunk in reading.split() if not chunk[0].isalnum()]
            for each in tries:
                if found := self.found.get(self.of(each)):
                    return found[1].split(" ", 2)[2]
        return None

    @property
    def _seed(self) -> int:
        return int.from_bytes(self.key[:4])

    def _lengths_by_hint(self) -> dict[int, set[int]]:
        """Secrets that are too short for a hint are under -1."""
        if self._indexed != len(self.found):
            notes = list(self.found.values())
            lengths: dict[int, set[int]] = {}
            for _, note in notes:
                if note:
                    hint, length = map(int, note.split(" ", 2)[:2])
                    lengths.setdefault(hint if length >= _HEAD else -1, set()).add(length)
            self._lengths, self._indexed = lengths, len(notes)
        return self._lengths
