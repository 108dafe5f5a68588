"""Choose what counts as evidence, and lay it out as the text of four fields."""

import re

from spamd.mail import headers, sampling
from spamd.mail.content import Content
from spamd.mail.headers import Fields
from spamd.mail.letters import normalise

FIELDS = ("header", "subject", "text", "structure")

MAX_TEXT_CHARS = 8000
MAX_SUBJECT_CHARS = 400
MAX_HEADER_VALUE_CHARS = 200
MAX_RELAYS = 6
MAX_LISTED = 30

# Only fields that a sender writes: filters, mailboxes and delivery agents invent names without end.
_SENDER_FIELDS = """
    from sender reply-to to cc organization message-id x-mailer user-agent x-mimeole
    content-type list-id list-unsubscribe precedence x-priority x-msmail-priority importance
""".split()  # noqa: SIM905
_SUBJECT_TAG = re.compile(
    r"\s*(?:[\[{(*]{1,5}\s?(?:(?:possible|probable|probably|suspected)\s)?(?:spam|junk|unsure)"
    r"[\s:?\d.()/*]{0,12}?[\]})*]{1,5}:?\s*){1,5}",
    re.IGNORECASE,
)
_RELAY = re.compile(r"from\s(.{1,200}?)\sby\s", re.DOTALL)
_LINK = re.compile(r"\s*(?:([a-z]+:)/*)?([^\s?#]{0,80})", re.IGNORECASE)


def untagged(subject: str) -> str:
    """A subject without the tag that a filter put in front of it."""
    tag = _SUBJECT_TAG.match(subject)
    return subject[tag.end() :] if tag else subject


def field_texts(
    pairs: list[tuple[str, str]], fields: Fields, subject: str, content: Content
) -> list[str]:
    """The normalised text of each of FIELDS."""
    return [
        normalise(_header(pairs, fields, content.charset)),
        normalise(sampling.sample_text(subject, MAX_SUBJECT_CHARS)),
        normalise(_text(content.texts)),
        normalise(_structure(content)),
    ]


def _header(pairs: list[tuple[str, str]], fields: Fields, charset: str) -> str:
    lines = [
        f"{name} {fields[name][:MAX_HEADER_VALUE_CHARS]}"
        for name in _SENDER_FIELDS
        if name in fields
    ]
    return headers.text(" ".join(lines), charset)


def _text(texts: list[str]) -> str:
    share = sampling.fair_share([len(text) for text in texts], MAX_TEXT_CHARS)
    return "\n".join([sampling.sample_text(text, share) for text in texts])


def _structure(content: Content) -> str:
    items = [*dict.fromkeys(content.media_types)][:MAX_LISTED]
    items += [name[-100:] for name in content.file_names[:MAX_LISTED]]
    for kind, addresses in (("link", content.links), ("image", content.images)):
        items += [
            f"{kind} {a[:80].partition('?')[0]}" for a in [*dict.fromkeys(addresses)][:MAX_LISTED]
        ]
    if content.hides_text:
        items.append("hiddentext")
    return " ".join(items)
