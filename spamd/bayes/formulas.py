"""The Naive Bayes formulas, each written once, over arrays whose last axis is the class.

The library's classes and the daemon's scorers differ only in where their counts are kept.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def log_rate(counts: ArrayLike, totals: ArrayLike, outcomes: ArrayLike, alpha: float) -> Floats:
    """Log of the Laplace estimate (count + alpha) / (total + alpha * outcomes)."""
    if alpha == 0:
        # An estimate from no data is 0/0. Its limit as alpha falls to 0 is the uniform one.
        smoothing: Floats | float = np.equal(totals, 0).astype(np.float64)
    else:
        smoothing = alpha
    with np.errstate(divide="ignore"):
        rate: Floats = np.log(np.add(counts, smoothing)) - np.log(
            np.add(totals, np.multiply(outcomes, smoothing))
        )
    return rate


def log_prior(samples: Floats) -> Floats:
    """Log of each class's share of the samples."""
    return log_rate(samples, samples.sum(), len(samples), alpha=0)


def log_complement(counts: Floats, totals: Floats, vocabulary: float, alpha: float) -> Floats:
    """How badly each word fits all the other classes together (Rennie et al., 2003)."""
    elsewhere = counts.sum(axis=-1, keepdims=True) - counts
    return -log_rate(elsewhere, totals.sum() - totals, vocabulary, alpha)


def log_present(counts: ArrayLike, samples: ArrayLike, alpha: float) -> Floats:
    """Log of the chance that a sample holds a word that `counts` of `samples` held."""
    return log_rate(counts, samples, 2, alpha)


def log_absent(spectrum: NDArray[np.int64], samples: float, alpha: float) -> float:
    """Log of the chance that a sample lacks some words, `spectrum[c]` of which have count `c`.

    Words with equal counts have equal chances, so the vocabulary is never walked.
    """
    (counts,) = spectrum.nonzero()
    return float(spectrum[counts] @ log_present(samples - counts, samples, alpha))


def log_normal(values: Floats, means: Floats, variances: Floats) -> Floats:
    """Log of the normal density."""
    with np.errstate(over="ignore"):
        return -0.5 * (np.log(2 * np.pi * variances) + (values - means) ** 2 / variances)


def posterior(log_joint: Floats) -> Floats:
    """Probabilities from log joint probabilities, at least one of which is above minus infinity."""
    best = log_joint.max()
    relative: Floats = (log_joint == best) * 1.0 if np.isinf(best) else np.exp(log_joint - best)
    return relative / float(relative.sum())
