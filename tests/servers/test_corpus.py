"""The main job, on real mail."""

from tests.support import needs
from tests.support.clients import Smtp, crlf, status, unstamped
from tests.support.sink import Sink


def test_taught_one_half_of_a_corpus_the_daemon_relays_and_sorts_the_other(spamd):
    corpus = needs.corpus("spamassassin")
    taught, relayed = corpus[: len(corpus) // 2], corpus[len(corpus) // 2 :]
    for label in ("spam", "ham"):
        spamd.run("learn", f"--{label}", *(path for kind, path in taught if kind == label))
    sent = [crlf(path.read_bytes()) for _, path in relayed]
    with (
        Sink() as sink,
        Smtp(spamd.configure(smtp={"next_hop": sink.url}).start().port()) as client,
    ):
        assert {client.send(raw)[0][:3] for raw in sent} == {"250"}

    assert len(sink.deliveries) == len(sent) == 3023
    flagged = {"spam": [], "ham": []}
    for (label, path), raw, delivery in zip(relayed, sent, sink.deliveries, strict=True):
        assert unstamped(delivery.data) == raw, path
        flagged[label].append(status(delivery.data) == "spam")
    print({label: f"{sum(flags)} of {len(flags)} flagged" for label, flags in flagged.items()})
    assert sum(flagged["spam"]) >= 0.9 * len(flagged["spam"])
    assert sum(flagged["ham"]) <= 0.002 * len(flagged["ham"])
