"""Naive Bayes classifiers that learn and forget one sample at a time.

This package is the mathematics alone: it knows no mail and does no I/O.
"""

from spamd.bayes.categorical import Categorical
from spamd.bayes.classifier import Classifier, NotLearnedError
from spamd.bayes.gaussian import Gaussian
from spamd.bayes.words import Bernoulli, Complement, Multinomial

__all__ = [
    "Bernoulli",
    "Categorical",
    "Classifier",
    "Complement",
    "Gaussian",
    "Multinomial",
    "NotLearnedError",
]
