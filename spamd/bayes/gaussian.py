"""Naive Bayes over numeric features, each normally distributed within a class."""

import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, SupportsFloat

import numpy as np

from spamd.bayes.classifier import Classifier, Label, non_negative, present
from spamd.bayes.formulas import Floats, log_normal

# The square of anything larger would overflow a float.
LARGEST_VALUE = 1e150


@dataclass(frozen=True)
class _Moments:
    """Running sums, kept as exact fractions: with floats, a forgotten outlier leaves its error."""

    count: int = 0
    total: Fraction = Fraction()
    squares: Fraction = Fraction()

    def changed(self, value: float, sign: int) -> "_Moments":
        exact = Fraction(value)
        return _Moments(
            self.count + sign, self.total + sign * exact, self.squares + sign * exact * exact
        )

    @property
    def possible(self) -> bool:
        """Whether some real numbers have these sums."""
        if self.count <= 0:
            return self == _Moments()
        spread = self.count * self.squares - self.total**2
        return spread == 0 if self.count == 1 else spread >= 0

    @cached_property
    def mean(self) -> float:
        return float(self.total / self.count)

    @cached_property
    def variance(self) -> float:
        return float(self.squares / self.count - (self.total / self.count) ** 2)


class Gaussian(Classifier[Mapping[Any, Any], dict[Hashable, float]]):
    """A running mean and variance for each feature in each class.

    `var_smoothing` times the largest variance of any feature is added to every variance, so that
    a feature that has been constant in a class does not rule that class out.
    """

    def __init__(self, var_smoothing: float = 1e-9) -> None:
        super().__init__()
        self.var_smoothing = non_negative("var_smoothing", var_smoothing)
        self._moments: dict[Label, dict[Hashable, _Moments]] = {}
        self._pooled: dict[Hashable, _Moments] = {}

    def _features(self, sample: Mapping[Any, Any]) -> dict[Hashable, float]:
        return {name: _number(name, value) for name, value in present(sample).items()}

    def _holds(self, features: dict[Hashable, float], label: Label) -> bool:
        left = dict(self._moments[label])
        _change_moments(left, features, -1)
        return all(m.possible and m.count < self._samples[label] for m in left.values())

    def _change(self, features: dict[Hashable, float], label: Label, sign: int) -> None:
        _change_moments(self._moments.setdefault(label, {}), features, sign)
        _change_moments(self._pooled, features, sign)
        if label not in self._samples:
            del self._moments[label]

    def _log_likelihood(self, features: dict[Hashable, float]) -> Floats:
        known = [name for name in features if name in self._pooled]
        # A class that never had a feature is taken to be like all classes together in it.
        moments = [
            [self._moments[label].get(name, self._pooled[name]) for name in known]
            for label in self._samples
        ]
        widest = max((pooled.variance for pooled in self._pooled.values()), default=0.0)
        smoothing = max(self.var_smoothing * (widest or 1.0), sys.float_info.min)
        densities = log_normal(
            np.array([features[name] for name in known]),
            np.array([[m.mean for m in row] for row in moments]),
            np.array([[m.variance for m in row] for row in moments]) + smoothing,
        )
        total: Floats = densities.sum(axis=1)
        return total


def _change_moments(
    moments: dict[Hashable, _Moments], features: dict[Hashable, float], sign: int
) -> None:
    for name, value in features.items():
        moments[name] = moments.get(name, _Moments()).changed(value, sign)
        if moments[name] == _Moments():
            del moments[name]


def _number(name: Hashable, value: object) -> float:
    if not isinstance(value, SupportsFloat):
        raise TypeError(f"{name!r} must be a number, not {value!r}")
    if not abs(number := float(value)) <= LARGEST_VALUE:
        raise ValueError(f"{name!r} must lie within ±{LARGEST_VALUE:g}, not {value!r}")
    return number
