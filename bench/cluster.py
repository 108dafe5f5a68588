"""Three nodes and a private PostgreSQL on one machine: python -m bench.cluster INDEX"""

import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

from bench import load, samples
from bench.meters import cpu_seconds, megabytes, table
from bench.samples import Mail
from bench.speed_commands import teach
from bench.speed_daemons import Way, side_by_side
from spamd.evaluation.corpus import read_index
from tests.support.clients import crlf
from tests.support.daemon import Spamd, wait_for
from tests.support.models import query
from tests.support.postgres import Postgres, ask
from tests.support.web import Api, web_settings

LESSONS = 100_000
TIMED_LESSONS = 50
RUNS = 5


def lessons_in(node: Spamd) -> int:
    return query(node.db, "select coalesce(sum(messages), 0) from classes")[0][0]


def delays(first: Spamd, others: list[Spamd], mails: list[Mail]) -> list[float]:
    """From the answer to a lesson on one node until all others have committed it."""
    seconds = []
    for label, raw in mails:
        Api(first).post("learn", raw, label=label)
        start, count = time.perf_counter(), lessons_in(first)
        while any(lessons_in(node) < count for node in others):
            time.sleep(0.002)
        seconds.append(time.perf_counter() - start)
        time.sleep(0.13)
    return seconds


def measure(scratch: Path, mails: list[Mail], stack: ExitStack) -> dict[str, str]:
    def node(name: str, **settings: object) -> Spamd:
        made = Spamd(scratch / name, workers=2, spamc={}, http=web_settings(), **settings)
        return stack.enter_context(made)

    def spamc(one: Spamd, *pids: int) -> Way:
        return Way([one.process.pid, *pids], partial(load.spamc, one.port("spamc")))

    postgres = stack.enter_context(Postgres())
    url = postgres.new_database()
    first, second, third, newcomer = (node(name, cluster={"url": url}) for name in "abcd")
    alone = node("alone")
    half = len(mails) // 2
    taught = samples.save(mails[:half], scratch / "taught")
    for one in (first, alone):
        teach(one.home, taught)
    for one in (first, second, third, alone):
        one.start()
    wait_for(lambda: lessons_in(second) == lessons_in(third) == lessons_in(first), 120)
    time.sleep(5)

    ways = {"in a cluster": spamc(second), "on one machine": spamc(alone)}
    costs = side_by_side(ways, [crlf(raw) for _, raw in mails[half:]], RUNS)
    found = {f"CPU a scan, {name}": f"{c.cpu * 1e6:.0f} µs" for name, c in costs.items()}
    waits = delays(first, [second, third], mails[half : half + TIMED_LESSONS])
    found["A lesson reaches the other two nodes"] = (
        f"{median(waits) * 1000:.0f} ms, at worst {max(waits) * 1000:.0f} ms"
    )

    for one in (first, second, third, alone):
        one.stop()
    more = islice(samples.copies(mails, sys.maxsize, new_words=True), len(mails), None)
    teach(first.home, samples.save(islice(more, LESSONS - lessons_in(first)), scratch / "more"))
    first.start()
    wait_for(lambda: not query(first.db, "select 1 from outbox limit 1"), 900)
    count, start = lessons_in(first), time.perf_counter()
    newcomer.start()
    while lessons_in(newcomer) < count:
        time.sleep(0.5)
    pids = [newcomer.process.pid]
    size = ask(url, "select pg_total_relation_size('spamd_log')")[0][0]
    found[f"A new node takes up {count:,} lessons"] = f"{time.perf_counter() - start:.0f} s"
    found["CPU a lesson, while it does"] = f"{cpu_seconds(pids) / count * 1e6:.0f} µs"
    found["Its memory then"] = f"{megabytes(pids):.0f} MB"
    found["Its database"] = f"{newcomer.db.stat().st_size / 1e6:,.0f} MB"
    found["The log in PostgreSQL"] = f"{size / 1e6:,.0f} MB"
    return found


def main(index: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        found = measure(Path(scratch), samples.load(read_index(index)), stack)
    table("A cluster", ["", "Measured"], found.items())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
