"""What the five classifiers share: the classes, their priors, and the way to an answer."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

import numpy as np

from spamd.bayes.formulas import Floats, log_prior, posterior

Sample = TypeVar("Sample")
Features = TypeVar("Features")
Key = TypeVar("Key", bound=Hashable)
Label = Hashable


class NotLearnedError(ValueError):
    """The counts show that the sample or class in question was never learned."""


class Classifier(ABC, Generic[Sample, Features]):
    """A Naive Bayes model that is the sum of the samples it has learned."""

    def __init__(self) -> None:
        self._samples: Counter[Label] = Counter()

    @property
    def classes(self) -> dict[Label, int]:
        """How many samples each class holds."""
        return dict(self._samples)

    def learn(self, sample: Sample, label: Label) -> None:
        """Add one sample. Its label, words and values may all be new."""
        features = self._features(sample)
        adjust(self._samples, {label: 1}, +1)
        self._change(features, label, +1)

    def forget(self, sample: Sample, label: Label) -> None:
        """Take back one `learn`. Raise, changing nothing, if the counts cannot hold the sample."""
        features = self._features(sample)
        if label not in self._samples or not self._holds(features, label):
            raise NotLearnedError(f"this sample was not learned as {label!r}")
        adjust(self._samples, {label: 1}, -1)
        self._change(features, label, -1)

    def log_joint(self, sample: Sample) -> dict[Label, float]:
        """The natural log of P(class) * P(sample | class), by label."""
        return self._by_label(self._log_joint(sample))

    def probabilities(self, sample: Sample) -> dict[Label, float]:
        """P(class | sample), by label. A sample that no class allows gets the priors."""
        joint = self._log_joint(sample)
        if not self._samples:
            return {}
        if np.isneginf(joint).all():
            joint = log_prior(self._class_sizes())
        return self._by_label(posterior(joint))

    def predict(self, sample: Sample) -> Label:
        """The most probable label."""
        probabilities = self.probabilities(sample)
        if not probabilities:
            raise NotLearnedError("nothing has been learned yet")
        # Ties go by the labels' text, so that the order of learning never shows in an answer.
        return max(sorted(probabilities, key=repr), key=probabilities.__getitem__)

    def _log_joint(self, sample: Sample) -> Floats:
        features = self._features(sample)
        if not self._samples:
            return np.empty(0)
        return self._log_prior() + self._log_likelihood(features)

    def _log_prior(self) -> Floats:
        return log_prior(self._class_sizes())

    def _class_sizes(self) -> Floats:
        return self._row(self._samples)

    def _row(self, counts: Counter[Label]) -> Floats:
        return np.array([counts[label] for label in self._samples], dtype=np.float64)

    def _by_label(self, row: Floats) -> dict[Label, float]:
        return dict(zip(self._samples, row.tolist(), strict=True))

    @abstractmethod
    def _features(self, sample: Sample) -> Features:
        """Check a sample and put it in the form that is counted."""

    @abstractmethod
    def _holds(self, features: Features, label: Label) -> bool:
        """Whether the class's counts would still be possible ones without these features."""

    @abstractmethod
    def _change(self, features: Features, label: Label, sign: int) -> None:
        """Add (+1) or subtract (-1) the features."""

    @abstractmethod
    def _log_likelihood(self, features: Features) -> Floats:
        """Log P(features | class), in the order of `classes`."""


def adjust(counts: Counter[Key], by: Mapping[Key, int], sign: int) -> None:
    """Add or subtract counts, dropping those that reach zero so that forgetting leaves no trace."""
    for key, amount in by.items():
        counts[key] += sign * amount
        if not counts[key]:
            del counts[key]


def non_negative(name: str, value: float) -> float:
    """Return a smoothing parameter, or raise if it could not give probabilities."""
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be a finite number of 0 or more, not {value!r}")
    return value


def present(sample: Mapping[Key, object]) -> dict[Key, object]:
    """A sample's features without the missing ones, which are None or NaN."""
    if not isinstance(sample, Mapping):
        raise TypeError(f"a sample is a dict of feature to value, not {type(sample).__name__}")
    # NaN of any numeric type is the only value that differs from itself.
    return {key: value for key, value in sample.items() if value is not None and value == value}
