"""The worked examples of docs/library.md."""

import doctest
import math
from pathlib import Path

import pytest

from spamd.bayes import Bernoulli, Categorical, Complement, Multinomial

ANIMALS = {
    "cat": ["black high", "yellow low", "black high", "blue high"],
    "dog": ["yellow low", "blue low", "yellow high", "black low"],
}
REVIEWS = {
    "positive": [
        "overall a great movie with fine acting",
        "liked the movie very much",
        "this movie was really fun",
    ],
    "negative": ["boring movie weak plot", "terrible dull ending"],
}


def animals(alpha):
    model = Categorical(alpha=alpha)
    for label, rows in ANIMALS.items():
        for fur, claws in map(str.split, rows):
            model.learn({"fur": fur, "claws": claws}, label)
    return model


def reviews(kind):
    model = kind(alpha=1)
    for label, texts in REVIEWS.items():
        for text in texts:
            model.learn(text.split(), label)
    return model


def joint(model, sample):
    return {label: math.exp(value) for label, value in model.log_joint(sample).items()}


@pytest.mark.parametrize(
    ("fur", "claws", "cat", "dog"),
    [("yellow", "low", 0.03125, 0.1875), ("black", "high", 0.1875, 0.03125)],
)
def test_animals_unsmoothed(fur, claws, cat, dog):
    sample = {"fur": fur, "claws": claws}
    assert joint(animals(0), sample) == pytest.approx({"cat": cat, "dog": dog})


def test_animals_smoothed():
    model = animals(1)
    assert joint(model, {"fur": "black"})["cat"] == pytest.approx(1 / 2 * 3 / 7)
    pink = {"fur": "pink", "claws": "high"}
    assert model.probabilities(pink) == pytest.approx({"cat": 2 / 3, "dog": 1 / 3})


def test_review_sentiment():
    found = joint(reviews(Multinomial), ["overall", "liked", "the", "movie"])
    assert found == pytest.approx({"positive": 9.208e-6, "negative": 1.302e-6}, abs=5e-10)


@pytest.mark.parametrize("kind", [Multinomial, Complement, Bernoulli])
def test_100_000_words_do_not_underflow(kind):
    model = kind()
    words = [f"w{number}" for number in range(100_000)]
    model.learn(words, "first")
    model.learn(words[50_000:] + [f"x{number}" for number in range(50_000)], "second")
    joints = model.log_joint(words)
    assert all(map(math.isfinite, joints.values()))
    assert joints["first"] > joints["second"]
    assert model.probabilities(words) == pytest.approx({"first": 1, "second": 0})


def test_the_page_prints_what_it_says():
    page = Path(__file__).parents[2] / "docs" / "library.md"
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert result.attempted and not result.failed
