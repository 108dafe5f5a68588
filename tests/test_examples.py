"""What the README and the docs promise of examples/."""

import subprocess
import sys

from tests.support.needs import ROOT

EXAMPLES = ROOT / "examples"


def test_feedback_changes_a_verdict(spamd):
    def verdict(name):
        return spamd.json("check", EXAMPLES / "new" / f"{name}.eml")["verdict"]

    spamd.run("learn", "--spam", EXAMPLES / "spam")
    spamd.run("learn", "--ham", EXAMPLES / "ham")
    assert (verdict("offer"), verdict("note")) == ("spam", "ham")
    assert verdict("doubtful") in ("ham", "unsure")
    spamd.run("learn", "--spam", EXAMPLES / "new" / "doubtful.eml")
    assert [verdict(name) for name in ("doubtful", "offer", "note")] == ["spam", "spam", "ham"]


def test_the_recommender_suggests_what_goes_with_the_likes():
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "recommend.py", "baking"], text=True
    )
    suggested = [line.split()[0] for line in output.splitlines()[1:]]
    assert suggested[0] == "gardening"
    assert "baking" not in suggested
