"""The measures of the TREC spam track. All are percentages, and lower is better."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Scores(NamedTuple):
    """Each class's scores in rising order; neither may be empty."""

    ham: Floats
    spam: Floats

    @classmethod
    def of(cls, labelled: Iterable[tuple[str, float]]) -> Self:
        pairs = list(labelled)
        return cls(*(np.sort([x for name, x in pairs if name == label]) for label in cls._fields))

    def area_above_roc(self) -> float:
        """(1-ROCA)%: how often a ham outscores a spam, a tie counting half."""
        below = self.ham.searchsorted(self.spam) + self.ham.searchsorted(self.spam, "right")
        return 100 * (1 - float(below.mean()) / 2 / len(self.ham))

    def lowest_threshold(self, ham_lost: float) -> float:
        """The lowest threshold that loses at most this share of ham."""
        allowed = min(int(len(self.ham) * ham_lost / 100), len(self.ham) - 1)
        return math.nextafter(float(self.ham[-1 - allowed]), math.inf)

    def ham_lost(self, threshold: float) -> float:
        return 100 * (1 - int(self.ham.searchsorted(threshold)) / len(self.ham))

    def spam_missed(self, threshold: float) -> float:
        return 100 * int(self.spam.searchsorted(threshold)) / len(self.spam)
