"""Forgetting, missing features, no smoothing and bad input, for all five classes."""

import copy
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.bayes import Bernoulli, Categorical, Complement, Gaussian, Multinomial, NotLearnedError

WORDS = st.lists(st.sampled_from("abcdef"), max_size=6)
NAMES = st.sampled_from("xyz")
SAMPLES = {
    Multinomial: WORDS,
    Bernoulli: WORDS,
    Complement: WORDS,
    Categorical: st.dictionaries(NAMES, st.sampled_from(["red", "blue", 3, None])),
    Gaussian: st.dictionaries(NAMES, st.none() | st.floats(-1e100, 1e100)),
}
WORD_KINDS = [Multinomial, Bernoulli, Complement]


@pytest.mark.parametrize("smoothing", [0, 0.5])
@pytest.mark.parametrize("kind", SAMPLES)
@settings(max_examples=40, deadline=None, derandomize=True)
@given(data=st.data())
def test_a_model_is_the_sum_of_the_samples_it_still_holds(kind, smoothing, data):
    lesson = st.tuples(SAMPLES[kind], st.sampled_from(["one", "two", 3]), st.booleans())
    lessons = data.draw(st.lists(lesson, max_size=8))
    model, fresh = kind(smoothing), kind(smoothing)
    for sample, label, _ in lessons:
        model.learn(sample, label)
    for sample, label, keep in data.draw(st.permutations(lessons)):
        (fresh.learn if keep else model.forget)(sample, label)
    probe = data.draw(SAMPLES[kind])
    assert model.classes == fresh.classes
    assert model.log_joint(probe) == pytest.approx(fresh.log_joint(probe), rel=1e-12)
    assert sum(model.probabilities(probe).values()) == pytest.approx(1 if model.classes else 0)


@pytest.mark.parametrize(
    ("kind", "learned", "others"),
    [
        (Multinomial, ["a", "b"], [["a", "c"], ["a", "a", "a"]]),
        (Complement, ["a", "b"], [["a", "c"]]),
        (Bernoulli, ["a", "b"], [["a", "b", "c"], ["a"]]),
        (Categorical, {"x": "a", "y": "b"}, [{"x": "a", "y": "c"}, {"x": "a"}]),
        (Gaussian, {"x": 1, "y": 2}, [{"x": 1, "y": 3}, {"x": 1}, {"x": 1, "y": 2, "z": 0}]),
    ],
)
def test_forgetting_what_was_not_learned_changes_nothing(kind, learned, others):
    model = kind()
    model.learn(learned, "one")
    model.learn(learned, "one")
    before = copy.deepcopy(model)
    for sample, label in [(learned, "two"), *((other, "one") for other in others)]:
        with pytest.raises(NotLearnedError):
            model.forget(sample, label)
    assert model.classes == {"one": 2}
    assert model.log_joint(learned) == before.log_joint(learned)


@pytest.mark.parametrize("missing", [{}, {"y": None}, {"y": math.nan}, {"new": 1}])
@pytest.mark.parametrize("kind", [Categorical, Gaussian])
def test_a_missing_feature_is_ignored(kind, missing):
    model, without = kind(), kind()
    for x, y, label in [(1, 1, "one"), (2, 2, "one"), (4, 1, "two"), (6, 3, "two")]:
        model.learn({"x": x, "y": y}, label)
        without.learn({"x": x}, label)
    assert model.log_joint({"x": 2} | missing) == without.log_joint({"x": 2})


def test_a_sample_without_a_feature_does_not_dilute_it():
    model = Categorical(alpha=0)
    for sample in [{"fur": "black"}, {"fur": "blue"}, {}]:
        model.learn(sample, "cat")
    assert model.log_joint({"fur": "black"})["cat"] == pytest.approx(math.log(1 / 2))


@pytest.mark.parametrize("kind", WORD_KINDS)
def test_without_smoothing_a_class_can_be_ruled_out(kind):
    model = kind(alpha=0)
    model.learn(["a"], "one")
    model.learn(["b"], "two")
    assert model.probabilities(["a", "unseen"]) == {"one": 1, "two": 0}
    assert model.probabilities(["a", "b"]) == pytest.approx({"one": 0.5, "two": 0.5})


def test_bins_include_their_lower_edge():
    model = Categorical(bins={"age": [18, 65]})
    for age, label in [(5, "child"), (40, "adult"), (80, "senior")]:
        model.learn({"age": age}, label)
    found = [model.predict({"age": age}) for age in (17.9, 18, 64, 65)]
    assert found == ["child", "adult", "adult", "senior"]


def test_gaussian_answers_from_one_sample_a_class():
    model = Gaussian()
    model.learn({"x": 1}, "low")
    model.learn({"x": 9}, "high")
    assert [model.predict({"x": x}) for x in (2, 8)] == ["low", "high"]


def test_ties_do_not_depend_on_the_order_of_learning():
    answers = set()
    for labels in ("ab", "ba"):
        model = Multinomial()
        for label in labels:
            model.learn(["word"], label)
        answers.add(model.predict(["word"]))
    assert answers == {"a"}


@pytest.mark.parametrize(
    ("act", "error", "says"),
    [
        (lambda: Multinomial(alpha=-1), ValueError, "alpha"),
        (lambda: Categorical(alpha=math.nan), ValueError, "alpha"),
        (lambda: Categorical(bins={"age": [65, 18]}), ValueError, "must rise"),
        (lambda: Categorical(bins={"age": [18]}).learn({"age": "old"}, 1), TypeError, "number"),
        (lambda: Multinomial().learn("a whole text", 1), TypeError, "list of words"),
        (lambda: Categorical().learn(["black"], 1), TypeError, "dict"),
        (lambda: Gaussian().learn({"x": "1"}, 1), TypeError, "number"),
        (lambda: Gaussian().learn({"x": math.inf}, 1), ValueError, "within"),
        (lambda: Bernoulli().predict(["word"]), NotLearnedError, "nothing has been learned"),
    ],
)
def test_bad_input_names_its_cause(act, error, says):
    with pytest.raises(error, match=says):
        act()
