"""The answers to the admin's questions. `msgspec.json.encode` gives their JSON form."""

from msgspec import Struct

from spamd.verdict import Verdict


class TokenEvidence(Struct, frozen=True):
    field: str
    text: str
    spam: int
    ham: int
    weight: float
    """Positive for spam, negative for ham."""


class Explanation(Struct, frozen=True):
    verdict: Verdict
    tokens: list[TokenEvidence]
    """Every token that the model knows, the weightiest first."""
    unseen: int
    text: str
    """What a reader of the message sees."""


class Period(Struct, frozen=True):
    start: int
    """Unix time; days begin at midnight UTC."""
    scanned: dict[str, int]


class Corrections(Struct, frozen=True):
    false_positives: int
    """Messages that we called spam and that were then taught as ham."""
    misses: int
    """Messages that we called ham or unsure and that were then taught as spam."""
    false_positive_rate: float | None
    """Their share of all ham; None before there is any."""
    miss_rate: float | None


class Latency(Struct, frozen=True):
    count: int
    seconds: float
    """The sum."""
    median: float
    p99: float
    buckets: list[tuple[float, int]]
    """(upper bound in seconds, scans that took at most that long), rising."""


class Node(Struct, frozen=True):
    name: str
    behind: int
    """Log entries that the node had yet to apply when it last reported."""
    unsent: int
    seen: float


class ClusterState(Struct, frozen=True):
    node: str
    unsent: int
    synced: float | None
    """When this node last was level with the log."""
    lag_seconds: float | None
    error: str | None
    nodes: list[Node]


class Stats(Struct, frozen=True):
    database: str
    bytes: int
    ready: bool
    needed: dict[str, int]
    """Lessons of each label still needed before there are verdicts."""
    tokens: int
    learned: dict[str, int]
    last_taught: dict[str, float | None]
    last_feedback: float | None
    """The latest lesson by a user rather than the admin."""
    waiting: int
    users: int
    categories: dict[str, int]
    thresholds: dict[str, float | None]
    scanned: dict[str, int]
    last_scanned: float | None
    days: list[Period]
    """Those of the last 30 days that had mail."""
    hours: list[Period]
    """Those of the last 48 hours that had mail."""
    scores: list[tuple[int, int]]
    """(whole points rounded down, messages) over the last 30 days; the ends hold the rest."""
    corrections: Corrections
    latency: dict[str, Latency]
    """By hook."""
    relay_failures: int
    cluster: ClusterState | None


class Recent(Struct, frozen=True):
    number: int
    """Rises with each scan; pass the lowest as `before` for the next page."""
    id: str
    at: float
    hook: str
    verdict: str
    score: float
    category: str | None
    sender: str
    subject: str
    label: str | None
    """What it has been taught as since."""
    teachable: bool
    """Whether its tokens are still kept."""


class LessonRecord(Struct, frozen=True):
    id: str
    at: float
    teacher: str
    label: str
    model: str
    how: str
    batch: str
    waiting: bool


class Teacher(Struct, frozen=True):
    teacher: str
    spam: int
    ham: int
    categories: int
    waiting: int
    last: float


class Health(Struct, frozen=True):
    ok: bool
    database: str
    """"ok", or what is wrong."""
    workers: int
    workers_wanted: int
    writer: bool
    """Whether the process that stores lessons is alive."""
