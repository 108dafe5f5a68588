"""Cut text into words and hash them, all at once in NumPy.

The ids that come out are part of the storage format: change `reading.TOKENIZER` with them.
"""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.bayes.layout import GROUP_SHIFT

MAX_CHARS = 1 << 16

GAP, LETTER, ALONE = 0, 1, 2
"""Kinds of character. One that is ALONE is a word by itself, so its pairs are bigrams."""

BASE = 0x9E3779B97F4A7C15
MIXER = 0xD6E8FEB86659FD93

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = (
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x3007),
    (0x3040, 0x30FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x3FFFF),
)
_UNKNOWN = 3


def is_unspaced(character: str) -> bool:
    """Whether a character's script is written without spaces."""
    point = ord(character)
    return point >= _UNSPACED[0][0] and any(low <= point <= high for low, high in _UNSPACED)


def kind_of(character: str) -> int:
    """Whether a character parts words, belongs to one, or is one."""
    category = unicodedata.category(character)
    if category[0] in "LMN":
        return ALONE if is_unspaced(character) else LETTER
    return ALONE if category[0] in "PS" else GAP


def _powers(base: int) -> NDArray[np.uint64]:
    return np.full(MAX_CHARS + 2, base, np.uint64).cumprod()


_POWERS = _powers(BASE)
_INVERSE_POWERS = _powers(pow(BASE, -1, 1 << 64))
_MIXER, _HALF, _TO_GROUP = np.uint64(MIXER), np.uint64(32), np.uint64(64 - GROUP_SHIFT)
_PAIR_GROUP = np.uint64(1 << GROUP_SHIFT)

# Filled in as characters are met: classifying all of Unicode would slow every start.
_KINDS = np.full(0x110000, _UNKNOWN, np.uint8)
_KINDS[:128] = [kind_of(chr(point)) for point in range(128)]
_ASCII_KINDS = _KINDS[:256].tobytes()


class Words(NamedTuple):
    """The words of a text, in order; `ids[i]` and `ids[i + 1]` make `pair_ids[i]`."""

    text: str
    kinds: NDArray[np.uint8]
    starts: NDArray[np.intp]
    ids: NDArray[np.int64]
    pair_ids: NDArray[np.int64]
    """Zero where the two words lie in different fields."""

    def distinct_ids(self) -> NDArray[np.int64]:
        """Every word and pair once, sorted."""
        ids = np.concatenate((_ZERO, self.ids, self.pair_ids))
        ids.sort()
        later = ids[1:]
        return later.compress(later != ids[:-1])

    def distinct_words(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """Every word once, sorted, and a position at which each stands."""
        order = self.ids.argsort()
        ids = np.concatenate((_ZERO, self.ids.take(order)))
        fresh = ids[1:] != ids[:-1]
        return ids[1:][fresh], order[fresh]

    def spellings(self, which: NDArray[np.intp] | slice = slice(None)) -> list[str]:
        """The text of the words at these positions."""
        kinds = self.kinds
        ends = (kinds[:-1] > (kinds[1:] & LETTER)).nonzero()[0] + 1
        text = self.text
        spans = zip(self.starts[which].tolist(), ends[which].tolist(), strict=True)
        return [text[start:end] for start, end in spans]


_ZERO = np.zeros(1, np.int64)


def cut(fields: Sequence[str]) -> Words:
    """Hash normalised text. Field `n` gives words of group `2n` and pairs of group `2n + 1`."""
    text = f" {' '.join(fields)[:MAX_CHARS]} "
    points, kinds = _characters(text)
    starts = (kinds[1:] > (kinds[:-1] & LETTER)).nonzero()[0] + 1
    if not len(starts):
        return Words(text, kinds, starts, _ZERO[:0], _ZERO[:0])
    hashes = _polynomial_hashes(points * (kinds != GAP), starts)
    ids, pair_ids = _mixed(hashes)
    offsets = [0]
    for field in fields:
        offsets.append(offsets[-1] + len(field) + 1)
    bounds = starts.searchsorted(offsets).tolist()
    groups = _FIELD_GROUPS[: len(fields)].repeat([high - low for low, high in pairwise(bounds)])
    ids |= groups
    pair_ids |= groups[1:]
    pair_ids |= _PAIR_GROUP
    for bound in bounds:
        if 0 < bound < len(starts):
            pair_ids[bound - 1] = 0
    return Words(text, kinds, starts, ids.view(np.int64), pair_ids.view(np.int64))


_FIELD_GROUPS = np.arange(0, 8, 2, dtype=np.uint64) << np.uint64(GROUP_SHIFT)


def _characters(text: str) -> tuple[NDArray[np.uint8] | NDArray[np.uint32], NDArray[np.uint8]]:
    """The code point and the kind of each character."""
    if text.isascii():
        data = text.encode()
        return np.frombuffer(data, np.uint8), np.frombuffer(data.translate(_ASCII_KINDS), np.uint8)
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    kinds = _KINDS.take(points)
    if kinds.max() == _UNKNOWN:
        for point in set(points[kinds == _UNKNOWN].tolist()):
            _KINDS[point] = kind_of(chr(point))
        kinds = _KINDS.take(points)
    return points, kinds


def _polynomial_hashes(
    points: NDArray[np.uint8] | NDArray[np.uint32], starts: NDArray[np.intp]
) -> NDArray[np.uint64]:
    """For each word, the sum of point[i] * BASE**i modulo 2**64; gaps must be zero."""
    terms = points.astype(np.uint64)
    terms *= _POWERS[: len(terms)]
    hashes: NDArray[np.uint64] = np.add.reduceat(terms, starts)
    hashes *= _INVERSE_POWERS.take(starts)
    return hashes


def _mixed(hashes: NDArray[np.uint64]) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """Well-spread hashes of the words and of their pairs, with room left for the group."""
    hashes *= _MIXER
    hashes ^= hashes >> _HALF
    hashes *= _MIXER
    pairs = hashes[:-1] * _MIXER
    pairs += hashes[1:]
    return hashes >> _TO_GROUP, pairs >> _TO_GROUP
