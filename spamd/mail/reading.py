"""Bytes in, evidence out: the one way in which a message is read. No message makes it raise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.bayes.layout import GROUP_SHIFT
from spamd.mail import evidence, headers, mime, transfer, words
from spamd.mail.content import Content, read_content
from spamd.mail.evidence import FIELDS
from spamd.mail.headers import Raw as Raw
from spamd.mail.identity import identity
from spamd.mail.origin import origin_text

TOKENIZER = 1
"""Raise this whenever a message would give other tokens than before."""

MAX_SHOWN_CHARS = 200
MAX_OLD_MAC_BYTES = 4 * 1024 * 1024
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


@dataclass(frozen=True, slots=True)
class Reading:
    """What is kept of a message. `tokens` is sorted and holds each id once."""

    identity: bytes
    tokens: NDArray[np.int64]
    sender: str
    subject: str
    gtube: bool


class Token(NamedTuple):
    """A word or a pair of words, in readable form."""

    id: int
    field: str
    text: str


def read(raw: Raw) -> Reading:
    """Read a message for scoring or learning."""
    return _read(raw)[0]


def read_with_words(raw: Raw) -> tuple[Reading, NDArray[np.int64], list[str]]:
    """Also give the ids and the text of the distinct single words."""
    reading, found, _ = _read(raw)
    ids, positions = found.distinct_words()
    return reading, ids, found.spellings(positions)


def describe(raw: Raw) -> list[Token]:
    """Every token of a message once: the words in order, and then the pairs."""
    return _tokens(_read(raw)[1])


def word_tokens(word: str) -> list[Token]:
    """What a typed word or pair is stored as in each field; for longer text, its pairs."""
    tokens = _tokens(words.cut([evidence.comparable(word[:MAX_SHOWN_CHARS])] * len(FIELDS)))
    return [token for token in tokens if token.id >> GROUP_SHIFT & 1] or tokens


def field_of(token_id: int) -> str:
    """The name of the field that a token belongs to."""
    return FIELDS[token_id >> GROUP_SHIFT >> 1]


def visible_text(raw: Raw) -> str:
    """The text that a mail client shows below the header."""
    return "\n".join(_read(raw)[2].texts)


def attached(raw: Raw) -> list[bytes]:
    """The messages attached to a report, as enclosed mail or as saved .eml files."""
    raw = _with_line_feeds(raw)
    pairs, body = headers.split(raw, headers.message_start(raw))
    return [
        transfer.decode(raw[part.start : part.end], part.encoding)
        for part in mime.parts(raw, headers.first_values(pairs), body, open_messages=False)
        if part.media_type in mime.MESSAGE_TYPES or part.file_name.lower().endswith(".eml")
    ]


def _read(raw: Raw) -> tuple[Reading, words.Words, Content]:
    raw = _with_line_feeds(raw)
    pairs, body = headers.split(raw, headers.message_start(raw))
    fields = headers.first_values(pairs)
    content = read_content(raw, fields, body)
    subject = evidence.untagged(headers.text(fields.get("subject", ""), content.charset))
    sender = headers.address(fields.get("from", ""))[:MAX_SHOWN_CHARS]
    if not sender.isascii():
        sender = headers.text(sender)
    origin = origin_text(pairs, fields, content.charset)
    found = words.cut(evidence.field_texts(origin, subject, content))
    reading = Reading(
        identity(raw, body, fields, sender, subject),
        found.distinct_ids(),
        _printable(sender),
        _printable(subject[:MAX_SHOWN_CHARS]),
        GTUBE in subject or any(GTUBE in text for text in content.texts),
    )
    return reading, found, content


def _with_line_feeds(raw: Raw) -> Raw:
    """Old Mac programs end lines with a bare CR."""
    if len(raw) <= MAX_OLD_MAC_BYTES and raw.find(b"\n", 0, 2000) < 0 <= raw.find(b"\r", 0, 2000):
        return raw[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return raw


def _printable(text: str) -> str:
    """Control characters and lone surrogates must not reach a log, a terminal or the database."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _tokens(found: words.Words) -> list[Token]:
    spellings = found.spellings()
    texts = dict(zip(found.ids.tolist(), spellings, strict=True))
    for pair, first, second in zip(found.pair_ids.tolist(), spellings, spellings[1:], strict=False):
        if pair:
            unspaced = all(words.is_unspaced(character) for character in (first[0], second[0]))
            texts[pair] = first + second if unspaced else f"{first} {second}"
    return [Token(token_id, field_of(token_id), text) for token_id, text in texts.items()]
