import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.bayes import weighted as w
from spamd.bayes.layout import GROUP_SHIFT, GROUPS, Totals

sizes = st.sampled_from([0, 1, 7, 300, 10**5, 10**9])
groups = st.lists(sizes, min_size=GROUPS, max_size=GROUPS)
models = st.tuples(st.tuples(sizes, sizes), st.tuples(groups, groups))
messages = st.lists(st.tuples(st.integers(0, GROUPS - 1), sizes, sizes), max_size=30).map(sorted)


def plain_log_odds(tokens, lessons, token_totals):
    """`tokens` holds (group, count in ham, count in spam)."""

    def log_ratio(spam, ham):
        return max(-w.MAX_IMBALANCE, min(math.log(spam / ham), w.MAX_IMBALANCE))

    ham, spam = lessons[0] + 1, lessons[1] + 1
    doubt = (1 + w.FEW_LESSONS / ham + w.FEW_LESSONS / spam) ** w.DOUBT_POWER
    imbalance = log_ratio(spam, ham)

    def evidence(group, in_ham, in_spam):
        ham_tokens, spam_tokens = (totals[group] + w.FEW_TOKENS for totals in token_totals)
        tilt = w.TOKEN_TILT * log_ratio(spam_tokens, ham_tokens) + w.LESSON_TILT * imbalance
        prior = w.SMOOTHING * doubt
        if group % 2:
            words, pairs = (
                sum(t[g] for t in token_totals) + w.FEW_TOKENS for g in (group - 1, group)
            )
            prior /= min(1, pairs / words / w.USUAL_PAIRS)
        spam_rate = prior + in_spam * (1 + math.exp(-tilt))
        return math.log(spam_rate / (prior + in_ham * (1 + math.exp(tilt))))

    total = w.BIAS - w.MAJORITY_PULL * imbalance * abs(imbalance)
    for (first, weight), (end, _) in pairwise([*w.SECTIONS, (GROUPS, None)]):
        found = [evidence(*token) for token in tokens if first <= token[0] < end]
        mass = sum(e**2 + w.DILUTION for e in found) + w.THIN_EVIDENCE * doubt
        total += weight * sum(e**3 for e in found) / mass
    return total


def arguments(tokens, lessons, token_totals):
    ids = np.array([token[0] << GROUP_SHIFT | at + 1 for at, token in enumerate(tokens)], np.int64)
    counts = np.array([token[1:] for token in tokens], np.int32).reshape(-1, 2)
    return ids, counts, Totals(np.array(lessons), np.array(token_totals), np.ones(GROUPS, int))


def log_odds(ids, counts, totals):
    return w.log_odds([ids], ids, counts, totals)[0]


@given(st.lists(messages, min_size=1, max_size=5), models)
def test_a_message_scores_exactly_the_same_among_others(batch, model):
    each = [arguments(tokens, *model) for tokens in batch]
    ids, counts, totals = zip(*each, strict=True)
    together = w.log_odds(ids, np.concatenate(ids), np.concatenate(counts), totals[0])
    assert together == [log_odds(*one) for one in each]


@given(messages, models)
def test_the_log_odds_agree_with_plain_python(tokens, model):
    expected = plain_log_odds(tokens, *model)
    assert log_odds(*arguments(tokens, *model)) == pytest.approx(expected, abs=1e-3)


@given(messages, models)
def test_the_weights_sum_to_the_log_odds_less_the_bias(tokens, model):
    given = arguments(tokens, *model)
    bias = log_odds(*arguments([], *model))
    assert len(w.weights(*given)) == len(tokens)
    assert w.weights(*given).sum() == pytest.approx(log_odds(*given) - bias, abs=1e-3)


def test_a_token_pulls_towards_the_class_that_it_was_seen_in():
    tokens = [(6, 9, 0), (6, 0, 0), (6, 0, 9)]
    weights = w.weights(*arguments(tokens, (50, 50), [[900] * GROUPS] * 2))
    assert np.sign(weights).tolist() == [-1, 0, 1]
