"""Fit the weights in spamd/bayes/categories.py: python -m bench.categories_fit CORPORA

CORPORA holds spamassassin/, enron1/, enron3/ and enron5/. Three kinds of category (mailing lists,
one person's mailbox, generated form letters) are each tried with few and many lessons, one and
several categories, and an empty, a small and a large spam model.
"""

import random
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from bench.categories_mail import Mail, category_model, load, mail_of, site_model
from spamd.bayes.categories import Signs, likeliest
from spamd.evaluation.corpus import read_index

JUDGED = 200
SIDE_WEIGHT = 0.3
"""Of the mailboxes and the form letters; the lists are the only real categories."""


def mailboxes(corpora: Path) -> list[Mail]:
    rng, found = random.Random(1), []
    for name in ("enron1", "enron3", "enron5"):
        for label, path in rng.sample(read_index(str(corpora / name / "index")), 1500):
            raw = Path(path).read_bytes()
            found.append(mail_of(raw, label, name if label == "ham" else None))
    return rng.sample(found, len(found))


def form_letters(vocabulary: int, length: int) -> list[Mail]:
    """Short mail that shares its header and a third of its words; three topics have no category."""
    rng, found = random.Random(1), []
    for number in range(900):
        topic = rng.choice("abcxyz")
        words = [f"{topic}{rng.randrange(vocabulary)}" for _ in range(length)]
        words += [f"common{rng.randrange(60)}" for _ in range(length // 2)]
        rng.shuffle(words)
        text = (
            f"From: sender{number}@example.com\nTo: you@example.org\n"
            f"Subject: {' '.join(words[:3])}\n\n{' '.join(words)}\n"
        )
        label = "spam" if topic == "z" else "ham"
        found.append(mail_of(text.encode(), label, topic if topic in "abc" else None))
    return found


def trials(corpus: list[Mail], weight: float) -> Iterator[tuple[Signs, bool, float]]:
    taught, judged = corpus[::2], corpus[1::2]
    names = sorted({mail.category for mail in corpus if mail.category})
    groups = [names, names[1:4], *([name] for name in names[2:6])]
    sites = [site_model(lessons) for lessons in ([], taught[-60:], taught)]
    for group, most in product(groups, (3, 10, 30, None)):
        model = category_model(taught, group, most)
        for site, inside in product(sites, (True, False)):
            some = [mail for mail in judged if (mail.category in group) == inside][:JUDGED]
            for mail in some:
                ids = mail.tokens
                evidence = model.lookup(ids), model.totals, site.lookup(ids), site.totals
                best, signs = likeliest(ids, *evidence)
                yield signs, model.labels[best] == mail.category, weight * JUDGED / len(some)


def main(corpora: Path) -> None:
    found = list(trials(load(corpora / "spamassassin" / "index"), 1))
    for corpus in (mailboxes(corpora), form_letters(15, 15), form_letters(80, 50)):
        found += trials(corpus, SIDE_WEIGHT)
    signs, right, weights = (np.array(column, float) for column in zip(*found, strict=True))
    fit = LogisticRegression(solver="newton-cholesky").fit(signs, right, weights)
    print(f"_WEIGHTS = np.array({fit.coef_[0].round(2).tolist()})")
    print(f"_BIAS = {fit.intercept_[0]:.2f}")


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
