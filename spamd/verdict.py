"""What spamd says of a message."""

from typing import Literal, get_args

from msgspec import Struct

Kind = Literal["spam", "unsure", "ham", "untrained", "unscored"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Reason = Literal["model", "gtube", "pass_senders", "flag_senders"]


class Verdict(Struct, frozen=True, omit_defaults=True):
    verdict: Kind
    score: float
    """Points. Only spam scores `spam_at` or more."""
    probability: float
    id: str
    """The message's identity, in hexadecimal."""
    category: str | None = None
    reason: Reason = "model"

    @property
    def is_spam(self) -> bool:
        return self.verdict == "spam"

    def shown_score(self, spam_at: float) -> str:
        """One decimal, never rounded across the threshold: some clients decide by this alone."""
        shown, threshold = round(self.score, 1), round(spam_at, 1)
        shown = max(shown, threshold) if self.is_spam else min(shown, threshold - 0.1)
        return f"{shown + 0.0:.1f}"


class ScanRecord(Struct, frozen=True, array_like=True, gc=False):
    """What the statistics keep of a scan."""

    identity: bytes
    at: float
    hook: str
    verdict: str
    score: float
    category: str | None
    sender: str
    subject: str
    seconds: float
    relay_failed: bool
    tokenizer: int
    tokens: bytes | None
