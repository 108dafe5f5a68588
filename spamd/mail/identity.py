"""Name a message by what delivery leaves alone, so that a lesson can find it again."""

import hashlib
import re

import numpy as np

from spamd.mail.headers import Fields, Head, Raw

IDENTITY_BYTES = 12
MAX_HASHED_BYTES = 512 * 1024
CHUNK_BYTES = 128 * 1024

# Delivery changes line ends, refolds long lines and quotes "From " with ">".
_UNSTABLE = bytes(range(33)) + b">"
# Postfix adds one of these two forms where the sender gave no Message-ID.
_POSTFIX_ID = re.compile(r"<(?:\d{14}\.[0-9A-F]{6,}|[0-9B-Zb-y]{10,}z[0-9B-Zb-y]+)@[^<>]*>")


def identity(raw: Raw, head: Head, sender: str, subject: str) -> bytes:
    """Hash the sender's local part, the untagged subject, the Message-ID and the body."""
    fields, body = head.fields, head.body
    message_id = "".join(fields.get("message-id", "")[:1000].split())
    if _POSTFIX_ID.fullmatch(message_id):
        message_id = ""
    # Postfix completes or masquerades the domain of a local sender.
    author = "" if _may_be_added(fields) else sender.partition("@")[0].lower()
    header = "\n".join((author, "".join(subject.split()), message_id, ""))
    digest = hashlib.sha256(header.encode("utf-8", "replace"))
    room = MAX_HASHED_BYTES
    for start in range(body, len(raw), CHUNK_BYTES):
        stable = raw[start : start + CHUNK_BYTES].translate(None, _UNSTABLE)
        digest.update(stable[:room])
        room -= len(stable)
        if room < 0:
            digest.update(b"%d" % _checksum(raw, body))
            break
    return digest.digest()[:IDENTITY_BYTES]


def _may_be_added(fields: Fields) -> bool:
    """Whether From looks as Postfix adds it when it is missing: bare, after Date and Subject."""
    if "<" in fields.get("from", "<") or "date" not in fields:
        return False
    last_first = list(fields)
    earlier = last_first[last_first.index("from") :]
    return "date" in earlier and ("subject" in earlier or "subject" not in fields)


def _checksum(raw: Raw, body: int) -> int:
    """The sum of a large body's stable bytes, less 32 each: five times faster than hashing them."""
    total = 0
    for start in range(body, len(raw), CHUNK_BYTES):
        chunk = np.frombuffer(raw[start : start + CHUNK_BYTES], np.uint8)
        stable = (chunk > 32) & (chunk != ord(">"))
        total += int(((chunk - np.uint8(32)) * stable.view(np.uint8)).sum(dtype=np.uint32))
    return total
