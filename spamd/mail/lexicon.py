"""Spells out the words of taught mail, skipping nearly all that it has spelled before."""

import numpy as np

from spamd.mail.words import Words

SLOTS = 1 << 18


class Lexicon:
    def __init__(self) -> None:
        self._met = np.zeros(SLOTS, np.int64)  # each id has one slot, and may be pushed out
        self._new: dict[int, str] = {}

    def note(self, found: Words) -> None:
        slots = found.ids & (SLOTS - 1)
        (rows,) = (self._met.take(slots) != found.ids).nonzero()
        if len(rows):
            ids = self._met[slots[rows]] = found.ids[rows]
            self._new.update(zip(ids.tolist(), found.spellings(rows), strict=True))

    def take(self) -> dict[int, str]:
        """The text, by id, of the words noted since the last call."""
        new, self._new = self._new, {}
        return new
