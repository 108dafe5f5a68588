"""Teaching and forgetting many messages at once, straight into the database."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from spamd.errors import DataError
from spamd.lessons import Outcome, Teaching
from spamd.mail import reading
from spamd.mail.mailboxes import Failure, Mail
from spamd.service import feedback
from spamd.service.bulk import Job
from spamd.service.writer import Writer
from spamd.store.messages import Message
from spamd.store.teaching import Sample, new_batch

MESSAGES_PER_COMMIT = 12_000

Report = Callable[[list[Failure], int], None]
"""Hears of failures, and of how many more bytes are done."""


class _Read(NamedTuple):
    samples: list[Sample]
    words: dict[int, str]
    failures: list[Failure]


def teach_all(
    writer: Writer, job: Job, teaching: Teaching, attached: bool, report: Report
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    teaching, batch = feedback.checked(teaching), new_batch()
    samples: list[Sample] = []
    words: dict[int, str] = {}

    def commit() -> None:
        writer.db.create()
        with writer.classroom(batch=batch) as room:
            outcomes.extend(room.teach(sample, teaching) for sample in samples)
            room.name_words(words)
        samples.clear()
        words.clear()

    for done in job.run(lambda mails: _read(mails, attached), writer.settings.workers):
        samples += done.result.samples
        words.update(done.result.words)
        report(done.failures + done.result.failures, done.bytes)
        if len(samples) >= MESSAGES_PER_COMMIT:
            commit()
    if samples:
        commit()
    return outcomes


def ids_of(job: Job, attached: bool, processes: int, report: Report) -> tuple[str, ...]:
    def read(mails: Iterable[Mail]) -> tuple[list[str], list[Failure]]:
        found = _read(mails, attached)
        return [sample.identity.hex() for sample in found.samples], found.failures

    ids: list[str] = []
    for done in job.run(read, processes):
        ids += done.result[0]
        report(done.failures + done.result[1], done.bytes)
    return tuple(ids)


def _read(mails: Iterable[Mail], attached: bool) -> _Read:
    result = _Read([], {}, [])
    for mail in mails:
        try:
            for raw in feedback.messages_in(mail.raw, attached):
                read, ids, texts = reading.read_with_words(raw)
                result.samples.append(
                    Sample(read.identity, Message.of(reading.TOKENIZER, read.tokens))
                )
                result.words.update(zip(ids.tolist(), texts, strict=True))
        except DataError as error:
            result.failures.append(Failure(mail.source, str(error)))
    return result
