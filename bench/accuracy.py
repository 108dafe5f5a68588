"""Print the tables of docs/accuracy.md: python -m bench.accuracy INDEX...

Each INDEX is a corpus in TREC's layout. bogofilter takes a process a message, so with it the
run lasts about half a minute for each thousand messages.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import geometric_mean

from bench.accuracy_trials import CONDITIONS, Bogofilter, Result, Spamd, Trial, everything
from bench.meters import table
from bench.samples import Mail
from spamd.cli.eval import MODELS
from spamd.evaluation.corpus import read_index
from spamd.evaluation.measures import Scores

PROBABILITIES = (0.1, 0.5, 0.9)
NEAR = 0.05

Corpora = dict[str, list[Mail]]
Run = list[list[Result]]
"""One filter's results on each corpus."""


def area(results: list[Result]) -> float:
    return Scores.of((result.label, result.score) for result in results).area_above_roc()


def mistakes(results: list[Result]) -> str:
    """Ham lost / spam let through, in percent, at the filter's default threshold."""
    ham = [result.verdict == "spam" for result in results if result.label == "ham"]
    spam = [result.verdict != "spam" for result in results if result.label == "spam"]
    return f"{100 * sum(ham) / len(ham):.2f} / {100 * sum(spam) / len(spam):.1f}"


def pooled(run: Run) -> list[Result]:
    return [result for results in run for result in results]


def run_bogofilter(trial: Trial, mails: list[Mail]) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        return trial(Bogofilter(folder), mails)


def show_conditions(corpora: Corpora, with_peer: bool) -> None:
    runs: dict[tuple[str, str], Run] = {}
    for condition, trial in CONDITIONS.items():
        runs[condition, "spamd"] = [trial(Spamd(), mails) for mails in corpora.values()]
        if with_peer:
            runs[condition, "bogofilter"] = [run_bogofilter(trial, m) for m in corpora.values()]
    table(
        "(1-ROCA)%",
        ["Condition", "Filter", *corpora],
        ([*key, *(f"{area(results):.4f}" for results in run)] for key, run in runs.items()),
    )
    table(
        "Ham lost % / spam let through %, at the default threshold",
        ["Condition", "Filter", *corpora, "Together"],
        ([*key, *map(mistakes, [*run, pooled(run)])] for key, run in runs.items()),
    )
    if with_peer:
        ours, theirs = list(runs.values())[:2]
        leads = [area(peer) / max(area(own), 1e-6) for own, peer in zip(ours, theirs, strict=True)]
        print(f"\nGeometric mean of the lead over bogofilter: {geometric_mean(leads):.1f} times")


def show_calibration(results: list[Result]) -> None:
    rows = []
    for probability in PROBABILITIES:
        near = [r.label == "spam" for r in results if abs(r.probability - probability) <= NEAR]
        share = f"{sum(near) / len(near):.2f}" if near else "-"
        rows.append([f"{probability} ± {NEAR}", str(len(near)), share])
    table("Calibration, all corpora together", ["Probability", "Messages", "Share of spam"], rows)


def show_models(corpora: Corpora) -> None:
    runs = {m: [everything(Spamd(m), mails) for mails in corpora.values()] for m in MODELS}
    show_calibration(pooled(runs["weighted"]))
    table(
        "(1-ROCA)% of each model",
        ["Model", *corpora],
        ([model, *(f"{area(results):.4f}" for results in run)] for model, run in runs.items()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", metavar="INDEX", nargs="+")
    parser.add_argument("--alone", action="store_true", help="leave out bogofilter")
    options = parser.parse_args()
    if not options.alone and not shutil.which("bogofilter"):
        parser.error("bogofilter is not installed; install it, or pass --alone")
    corpora = {
        Path(index).resolve().parent.name: [
            Mail(label, Path(path).read_bytes()) for label, path in read_index(index)
        ]
        for index in options.indexes
    }
    show_conditions(corpora, with_peer=not options.alone)
    show_models(corpora)


if __name__ == "__main__":
    main()
