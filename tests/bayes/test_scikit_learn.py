"""Each class against scikit-learn, on real data, after learning and forgetting extra samples."""

import pickle

import numpy as np
import pytest
from sklearn import datasets, naive_bayes
from sklearn.feature_extraction.text import CountVectorizer

from spamd.bayes import Bernoulli, Categorical, Complement, Gaussian, Multinomial
from tests.support import needs

WORD_KINDS = [
    (Multinomial, naive_bayes.MultinomialNB),
    (Bernoulli, naive_bayes.BernoulliNB),
    (Complement, naive_bayes.ComplementNB),
]


def agree(ours, theirs, samples, encode, labels):
    """Both learn every second sample, and judge some of the others."""
    taught, others = samples[::2], samples[1::2][:100]
    for sample in others:
        ours.learn(sample, "a class that is forgotten")
        ours.learn(sample, labels[0])
    for sample, label in zip(taught, labels[::2], strict=True):
        ours.learn(sample, label)
    for sample in others:
        ours.forget(sample, labels[0])
        ours.forget(sample, "a class that is forgotten")
    ours = pickle.loads(pickle.dumps(ours))
    theirs.fit(encode(taught), labels[::2])

    def table(method):
        return [[row[label] for label in theirs.classes_] for row in map(method, others)]

    rows = encode(others)
    np.testing.assert_allclose(table(ours.probabilities), theirs.predict_proba(rows), 0, 1e-9)
    np.testing.assert_allclose(table(ours.log_joint), theirs.predict_joint_log_proba(rows), 1e-9)
    assert [ours.predict(sample) for sample in others] == theirs.predict(rows).tolist()


def agree_on_words(ours, theirs, samples, labels):
    agree(ours, theirs, samples, CountVectorizer(analyzer=list).fit(samples[::2]).transform, labels)


def as_rows(samples):
    return np.array([list(sample.values()) for sample in samples])


@pytest.mark.parametrize(("ours", "theirs"), WORD_KINDS)
def test_words_on_digits(ours, theirs):
    rows, labels = datasets.load_digits(return_X_y=True)
    samples = [np.arange(64).repeat(row.astype(int)).tolist() for row in rows[:600]]
    agree_on_words(ours(alpha=0.3), theirs(alpha=0.3), samples, labels[:600].tolist())


@pytest.mark.parametrize(("ours", "theirs"), WORD_KINDS)
def test_words_on_mail(ours, theirs):
    mail = needs.corpus("spamassassin")[:400]
    samples = [path.read_text("latin-1").split()[:400] for _, path in mail]
    agree_on_words(ours(), theirs(), samples, [label for label, _ in mail])


@pytest.mark.parametrize("alpha", [1, 0.1])
def test_categorical_with_bins(alpha):
    rows, labels = datasets.load_wine(return_X_y=True)
    edges = dict(enumerate(np.quantile(rows, [0.25, 0.5, 0.75], axis=0).T.tolist()))

    def binned(samples):
        return [[np.digitize(value, edges[name]) for name, value in s.items()] for s in samples]

    samples = [dict(enumerate(row)) for row in rows.tolist()]
    theirs = naive_bayes.CategoricalNB(alpha=alpha)
    agree(Categorical(alpha, bins=edges), theirs, samples, binned, labels.tolist())


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_gaussian(name):
    rows, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    samples = [dict(enumerate(row)) for row in rows]
    agree(Gaussian(), naive_bayes.GaussianNB(), samples, as_rows, labels.tolist())
