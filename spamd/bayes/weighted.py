"""Naive Bayes in which evidence is averaged, with strong evidence weighing most.

Summing the evidence of correlated words would make every long message certain, even when wrong.
docs/accuracy.md gives the formula, and how its constants were chosen.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spamd.bayes.layout import GROUP_SHIFT, GROUPS, HAM, SPAM, Ids, Numbers, Totals


class Section(NamedTuple):
    """Token groups whose evidence is averaged together."""

    first_group: int
    end_group: int
    weight: float


SECTIONS = (Section(0, 4, 1.3), Section(4, 6, 0.75), Section(6, 8, 1.65))
"""The header with the message's form, the subject, and the text."""

SMOOTHING = 0.04
THIN_EVIDENCE = 50.0
DILUTION = 0.3
"""What each token adds to THIN_EVIDENCE, so that length alone gives no confidence."""
FEW_LESSONS = 250.0
DOUBT_POWER = 0.3
TOKEN_TILT, LESSON_TILT = 2.0, -0.4
FEW_TOKENS = 10.0
MAJORITY_PULL = 0.12
BIAS = 0.2
MAX_IMBALANCE = 5.0
"""In log units: 150 lessons of one class to one of the other."""

_GROUP_STARTS = np.arange(GROUPS, dtype=np.int64) << GROUP_SHIFT


class _Constants(NamedTuple):
    """What follows from the model's totals alone."""

    totals: Totals
    worth: Numbers
    """(2, GROUPS): what one count is worth in each class, in units of the smoothing."""
    thin_evidence: float
    bias: float


_latest: _Constants | None = None


def log_odds(ids: Ids, counts: Numbers, totals: Totals) -> float:
    """The log of the odds that a message with these sorted tokens is spam."""
    constants = _constants(totals)
    total = constants.bias
    for evidence, squares, scale in _sections(ids, counts, constants):
        total += scale * float(squares.dot(evidence))
    return total


def weights(ids: Ids, counts: Numbers, totals: Totals) -> Numbers:
    """Each token's share of the log-odds; the rest is the log-odds of a message with no tokens."""
    sections = _sections(ids, counts, _constants(totals))
    return np.concatenate([scale * squares * evidence for evidence, squares, scale in sections])


def _sections(
    ids: Ids, counts: Numbers, constants: _Constants
) -> Iterator[tuple[Numbers, Numbers, float]]:
    """Each section's evidence, its squares, and the factor that makes a mean of its cubes."""
    bounds = [*ids.searchsorted(_GROUP_STARTS).tolist(), len(ids)]
    rates = constants.worth.repeat([bounds[g + 1] - bounds[g] for g in range(GROUPS)], axis=1)
    rates *= counts.T
    rates += 1.0
    all_evidence = np.log(rates[SPAM] / rates[HAM])
    for first_group, end_group, weight in SECTIONS:
        evidence = all_evidence[bounds[first_group] : bounds[end_group]]
        mass = float(evidence.dot(evidence)) + DILUTION * len(evidence) + constants.thin_evidence
        yield evidence, evidence * evidence, weight / mass


def _constants(totals: Totals) -> _Constants:
    # Totals are replaced and never changed, and most messages meet the same ones.
    global _latest
    latest = _latest
    if latest is None or latest.totals is not totals:
        latest = _latest = _derive(totals)
    return latest


def _derive(totals: Totals) -> _Constants:
    ham, spam = (lessons + 1 for lessons in totals.messages.tolist())
    doubt = (1 + FEW_LESSONS / ham + FEW_LESSONS / spam) ** DOUBT_POWER
    imbalance = _log_ratio(spam, ham)
    # The class with more text has met more words by chance, so its counts are worth less.
    tilts = [
        TOKEN_TILT * _log_ratio(in_spam + FEW_TOKENS, in_ham + FEW_TOKENS) + LESSON_TILT * imbalance
        for in_ham, in_spam in zip(*totals.tokens.tolist(), strict=True)
    ]
    worth = (1 + np.exp([tilts, [-tilt for tilt in tilts]])) / (SMOOTHING * doubt)
    bias = BIAS - MAJORITY_PULL * imbalance * abs(imbalance)
    return _Constants(totals, worth, THIN_EVIDENCE * doubt, bias)


def _log_ratio(spam: float, ham: float) -> float:
    return max(-MAX_IMBALANCE, min(math.log(spam / ham), MAX_IMBALANCE))
