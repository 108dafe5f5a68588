import re
from pathlib import Path

import pytest

from spamd.errors import DataError
from spamd.evaluation.corpus import Entry, arrival, by_arrival, read_index
from spamd.mail.mailboxes import Mail

INDEX = "spam a/1\nham my mail/é\n"
DATE = "Date: 1 Jan 1970 00:00:30 +0000\n"


@pytest.mark.parametrize(
    "saved",
    [
        INDEX.encode(),
        INDEX.replace("\n", "\r\n").encode("utf-8-sig"),
        INDEX.replace("\n", "\r").rstrip().encode(),
        "# mine\n\n  SPAM\ta/1  \nHam   my mail/é\n\n".encode(),
        "spam 'a/1'\nham \"my mail/é\"\n".encode(),
    ],
)
def test_an_index_is_the_same_however_it_was_typed(tmp_path, saved):
    (tmp_path / "index").write_bytes(saved)
    expected = [("spam", f"{tmp_path}/a/1"), ("ham", f"{tmp_path}/my mail/é")]
    assert read_index(str(tmp_path / "index")) == expected


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (b"", "lists no mail"),
        (b"spam a\nham,b\n", "line 2 is not `spam PATH`"),
        (INDEX.encode("utf-16"), "in UTF-8"),
        (b"From: ann@example.com\n", "use --spam and --ham"),
        (b"spam a\n\nham b\nsapm c\n", "line 4 has the label 'sapm'"),
        (b"label path\nspam a\nham b\n", "line 1 has the label 'label'"),
    ],
)
def test_a_bad_index_is_named(tmp_path, saved, complaint):
    (tmp_path / "index").write_bytes(saved)
    with pytest.raises(DataError, match=re.escape(complaint)):
        read_index(str(tmp_path / "index"))


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("Received: by b; 1 Jan 1970 01:00:10 +0100\nReceived: by a; 1 Jan 1999 00:00 GMT\n", 10),
        (f"From ann Thu Jan  1 00:00:20 +0000 1970\n{DATE}", 20),
        (f"Received: by b; soon\n{DATE}", 30),
        ("Date: 1 Jan 99999999999999999999 00:00 +0000\n", 40),
        (f"Date: {'9' * 70} Jan 1970 00:00 +0000\n", 40),
        ("Date: \n", 40),
    ],
)
def test_arrival_is_the_most_trustworthy_time_at_hand(header, seconds):
    assert arrival(Mail("", f"{header}\n".encode(), 40)) == seconds


@pytest.mark.parametrize(
    ("spam", "ham", "order", "mixed"),
    [([4, 1], [2, 3], "1234", False), ([5, 6], [1, 2, 3, 4], "152364", True)],
)
def test_folders_are_replayed_by_arrival_or_else_mixed(tmp_path, spam, ham, order, mixed):
    for label, days in (("spam", spam), ("ham", ham)):
        (tmp_path / label).mkdir()
        for at, day in enumerate(days):
            (tmp_path / label / f"{at}.{day}").write_text(f"Date: {day} Mar 2025 09:30 +0000\n\n")
    entries = [Entry(label, str(tmp_path / label)) for label in ("spam", "ham")]
    examples, interleaved = by_arrival(entries, 999, lambda failures, size: None)
    assert "".join(Path(example.source).suffix[1:] for example in examples) == order
    assert interleaved == mixed
