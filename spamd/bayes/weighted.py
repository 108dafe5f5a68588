"""Naive Bayes in which a field's evidence is averaged, with strong evidence weighing most."""

import numpy as np

from spamd.bayes.layout import GROUP_SHIFT, GROUPS, HAM, SPAM, Ids, Numbers, Totals


def log_odds(ids: Ids, counts: Numbers, totals: Totals) -> float:
    """The log of the odds that a message with these sorted tokens is spam."""
    return float(weights(ids, counts, totals).sum())


def weights(ids: Ids, counts: Numbers, totals: Totals) -> Numbers:
    """Each token's share of the log-odds."""
    groups = ids >> GROUP_SHIFT
    share = ((totals.tokens[SPAM] + 1) / (totals.tokens.sum(axis=0) + 2))[groups]
    evidence = np.log((counts[:, SPAM] / share + 0.1) / (counts[:, HAM] / (1 - share) + 0.1))
    mass = np.bincount(groups >> 1, evidence**2, GROUPS) + 300
    shares: Numbers = 1.5 * evidence**3 / mass[groups >> 1]
    return shares
