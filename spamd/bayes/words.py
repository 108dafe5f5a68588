"""The classifiers whose samples are lists of words: Multinomial, Complement and Bernoulli."""

from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

from spamd.bayes.classifier import Classifier, Label, adjust, non_negative
from spamd.bayes.formulas import Floats, log_absent, log_complement, log_present, log_rate

Words = Iterable[Hashable]
Bag = Counter[Hashable]


class _WordClassifier(Classifier[Words, Bag]):
    """Counts of words by class. A word that no class has seen says nothing."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = non_negative("alpha", alpha)
        self._words: dict[Label, Bag] = {}
        self._totals: Counter[Label] = Counter()
        self._vocabulary: Bag = Counter()

    def _features(self, sample: Words) -> Bag:
        if isinstance(sample, str | bytes):
            raise TypeError("a sample is a list of words, not one string: try text.split()")
        return Counter(iter(sample))

    def _holds(self, features: Bag, label: Label) -> bool:
        words = self._words[label]
        if self._samples[label] == 1:
            return words == features
        return all(words[word] >= times for word, times in features.items())

    def _change(self, features: Bag, label: Label, sign: int) -> None:
        adjust(self._words.setdefault(label, Counter()), features, sign)
        adjust(self._vocabulary, features, sign)
        adjust(self._totals, {label: features.total()}, sign)
        if label not in self._samples:
            del self._words[label]

    def _log_likelihood(self, features: Bag) -> Floats:
        known = [word for word in features if word in self._vocabulary]
        counts = np.array(
            [[self._words[label][word] for word in known] for label in self._samples], np.float64
        ).T
        times = np.array([features[word] for word in known], np.float64)
        return times @ self._log_words(counts) + self._log_rest(counts)

    def _log_words(self, counts: Floats) -> Floats:
        """What each word of the sample gives each class."""
        return log_rate(counts, self._row(self._totals), len(self._vocabulary), self.alpha)

    def _log_rest(self, counts: Floats) -> Floats:
        """What the words that the sample lacks give each class."""
        return np.zeros(counts.shape[1])


class Multinomial(_WordClassifier):
    """Each word of a sample is a draw from its class's words, so repeats count."""


class Complement(_WordClassifier):
    """Picks the class whose complement fits worst, which suits classes of very unequal size.

    It uses no prior, and its `log_joint` is a score rather than the log of a probability.
    """

    def _log_prior(self) -> Floats:
        return np.zeros(len(self._samples))

    def _log_words(self, counts: Floats) -> Floats:
        return log_complement(counts, self._row(self._totals), len(self._vocabulary), self.alpha)


class Spectrum:
    """How many of one class's words have each count: all that Bernoulli needs of absent words."""

    def __init__(self) -> None:
        self._words: Counter[int] = Counter()

    def move(self, counts: Iterable[int], sign: int) -> None:
        """Note that words with these counts were each counted once more, or once less."""
        before = Counter(counts)
        adjust(self._words, {count + sign: words for count, words in before.items()}, +1)
        adjust(self._words, before, -1)
        # Words of count zero also come and go through other classes, so `without` derives them.
        del self._words[0]

    def at(self, count: int) -> int:
        """How many words have this count, which is above zero."""
        return self._words[count]

    def without(self, counts: Floats, vocabulary: int) -> NDArray[np.int64]:
        """The spectrum of the whole vocabulary, less the words that have these counts."""
        spectrum = np.zeros(max(self._words, default=0) + 1, np.int64)
        spectrum[list(self._words)] = list(self._words.values())
        spectrum[0] = vocabulary - spectrum.sum()
        return spectrum - np.bincount(counts.astype(np.int64), minlength=len(spectrum))


class Bernoulli(_WordClassifier):
    """Each word of the vocabulary is present or absent, and absence is evidence too."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__(alpha)
        self._spectra: dict[Label, Spectrum] = {}

    def _features(self, sample: Words) -> Bag:
        return Counter(super()._features(sample).keys())

    def _holds(self, features: Bag, label: Label) -> bool:
        # A word that every sample of the class held must be in this sample too.
        samples, words = self._samples[label], self._words[label]
        shared = sum(words[word] == samples for word in features)
        return shared == self._spectra[label].at(samples) and super()._holds(features, label)

    def _change(self, features: Bag, label: Label, sign: int) -> None:
        words = self._words.get(label, Counter())
        self._spectra.setdefault(label, Spectrum()).move((words[word] for word in features), sign)
        super()._change(features, label, sign)
        if label not in self._samples:
            del self._spectra[label]

    def _log_words(self, counts: Floats) -> Floats:
        return log_present(counts, self._class_sizes(), self.alpha)

    def _log_rest(self, counts: Floats) -> Floats:
        vocabulary = len(self._vocabulary)
        return np.array(
            [
                log_absent(self._spectra[label].without(column, vocabulary), samples, self.alpha)
                for (label, samples), column in zip(self._samples.items(), counts.T, strict=True)
            ]
        )
