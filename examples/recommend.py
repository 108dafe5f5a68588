"""Recommend items to a reader from what they and others liked.

Each item is a class. Every time someone liked it, the rest of that person's likes are a sample of
the company it keeps. Run: python examples/recommend.py [LIKED_ITEM ...]
"""

import sys

from spamd.bayes import Multinomial

LIKES = [
    {"astronomy", "physics", "chess"},
    {"astronomy", "physics", "photography"},
    {"physics", "chess", "puzzles"},
    {"baking", "gardening", "pottery"},
    {"baking", "gardening", "birds"},
    {"gardening", "birds", "hiking"},
    {"hiking", "birds", "photography"},
]


def recommend(liked: set[str], everyone: list[set[str]]) -> list[tuple[str, float]]:
    """The items not yet liked, best first, each with its share of the probability."""
    model = Multinomial(alpha=0.5)
    for likes in everyone:
        for item in likes:
            model.learn(likes - {item}, item)
    fresh = {str(item): p for item, p in model.probabilities(liked).items() if item not in liked}
    total = sum(fresh.values())
    return sorted(((item, p / total) for item, p in fresh.items()), key=lambda r: (-r[1], r[0]))


if __name__ == "__main__":
    mine = set(sys.argv[1:]) or {"astronomy", "chess"}
    print(f"If you like {' and '.join(sorted(mine))}, try:")
    for name, share in recommend(mine, LIKES)[:3]:
        print(f"  {name:<12}{share:.0%}")
