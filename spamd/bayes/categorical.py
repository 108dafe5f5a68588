"""Naive Bayes over features that each take one of a few values."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from spamd.bayes.classifier import Classifier, Label, adjust, non_negative, present
from spamd.bayes.formulas import Floats, log_rate

# A feature's name and its value.
Fact = tuple[Hashable, Hashable]


class Categorical(Classifier[Mapping[Any, Any], set[Fact]]):
    """Counts of each feature's values by class. A value that no class has seen says nothing.

    `bins` gives rising edges for numeric features: with `{"age": [18, 65]}`, an age counts as
    under 18, from 18 to under 65, or 65 and over.
    """

    def __init__(
        self, alpha: float = 1.0, bins: Mapping[Any, Sequence[float]] | None = None
    ) -> None:
        super().__init__()
        self.alpha = non_negative("alpha", alpha)
        self._bins = {feature: tuple(edges) for feature, edges in (bins or {}).items()}
        for feature, edges in self._bins.items():
            if not all(low < high for low, high in pairwise(edges)):
                raise ValueError(f"the bin edges of {feature!r} must rise")
        self._facts: dict[Fact, Counter[Label]] = {}
        # Features may be missing, so each has its own number of samples in each class.
        self._observed: dict[Label, Counter[Hashable]] = {}
        self._distinct_values: Counter[Hashable] = Counter()

    def _features(self, sample: Mapping[Any, Any]) -> set[Fact]:
        return {(name, self._binned(name, value)) for name, value in present(sample).items()}

    def _binned(self, feature: Hashable, value: Any) -> Any:
        if feature not in self._bins:
            return value
        try:
            return bisect_right(self._bins[feature], value)
        except TypeError:
            raise TypeError(f"{feature!r} has bins and must be a number, not {value!r}") from None

    def _holds(self, features: set[Fact], label: Label) -> bool:
        # A feature that every sample of the class had must be in this sample too.
        always = {name for name, n in self._observed[label].items() if n == self._samples[label]}
        return always <= {name for name, _ in features} and all(
            label in self._facts.get(fact, ()) for fact in features
        )

    def _change(self, features: set[Fact], label: Label, sign: int) -> None:
        observed = self._observed.setdefault(label, Counter())
        for fact in features:
            name = fact[0]
            adjust(observed, {name: 1}, sign)
            if fact not in self._facts:
                self._facts[fact] = Counter()
                adjust(self._distinct_values, {name: 1}, +1)
            adjust(self._facts[fact], {label: 1}, sign)
            if not self._facts[fact]:
                del self._facts[fact]
                adjust(self._distinct_values, {name: 1}, -1)
        if label not in self._samples:
            del self._observed[label]

    def _log_likelihood(self, features: set[Fact]) -> Floats:
        total = np.zeros(len(self._samples))
        # A fixed order of summing keeps the last digits the same from run to run.
        for fact in sorted(features & self._facts.keys(), key=repr):
            name = fact[0]
            observed = [self._observed[label][name] for label in self._samples]
            counts = self._row(self._facts[fact])
            total += log_rate(counts, observed, self._distinct_values[name], self.alpha)
        return total
