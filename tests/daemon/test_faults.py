"""Whatever happens to the database, mail flows, the cause is named, and the daemon recovers."""

import os
import resource
import smtplib
import sqlite3
from contextlib import closing

import pytest

from tests.support import crashes, needs
from tests.support.daemon import message, wait_for

SPAM = message("spam")


def verdict(spamd):
    """Of a message that is sent now, and arrives."""
    before = set(spamd.maildir.rglob("new/*"))
    with smtplib.SMTP("127.0.0.1", spamd.port(), timeout=30) as smtp:
        smtp.sendmail("sender@example.com", "reader@example.org", SPAM)
    (arrived,) = set(spamd.maildir.rglob("new/*")) - before
    return arrived.read_bytes().split(b"verdict=")[1].split()[0].decode()


def refusal(spamd):
    return spamd.run("learn", "--spam", input=SPAM, code=os.EX_TEMPFAIL).stderr.decode()


def assert_recovers(spamd):
    wait_for(lambda: verdict(spamd) == "spam")
    assert spamd.json("learn", "--spam", input=SPAM)["learned"] == 1
    spamd.run("verify")
    scanned = spamd.stats()["scanned"]["spam"]
    verdict(spamd)
    wait_for(lambda: spamd.stats()["scanned"]["spam"] > scanned)


def test_a_few_kills_lose_nothing(spamd):
    taught, sent = crashes.survive(spamd, kills=8)
    assert taught and sent


def test_a_missing_database(spamd):
    assert verdict(spamd.train().start()) == "spam"
    spamd.db.rename(spamd.home / "away")
    assert verdict(spamd) == "unscored"
    assert "MAIL IS NOT BEING SCORED: there is no database" in spamd.log
    assert "there is no database" in refusal(spamd)
    assert not spamd.db.exists()
    (spamd.home / "away").rename(spamd.db)
    assert_recovers(spamd)


@pytest.mark.parametrize("when", ["before the start", "while it runs"])
@pytest.mark.parametrize("cure", ["restore", "put back"])
def test_a_corrupt_database(spamd, tmp_path, when, cure):
    spamd.train().run("backup", tmp_path / "backup")
    whole = spamd.db.read_bytes()
    if when == "while it runs":
        assert verdict(spamd.start()) == "spam"
    spamd.db.write_bytes(b"garbage!" * (len(whole) // 8))
    if when == "before the start":
        spamd.start()
    assert verdict(spamd) == "unscored"
    assert "damaged" in spamd.log and "damaged" in refusal(spamd)
    if cure == "restore":
        spamd.run("restore", tmp_path / "backup")
    else:
        spamd.db.write_bytes(whole)
    assert_recovers(spamd)


def test_corrupt_statistics_stop_neither_mail_nor_lessons(spamd):
    (statistics := spamd.home / "spamd.db-scans").write_bytes(b"garbage!" * 1000)
    assert verdict(spamd.train().start()) == "spam"
    assert b"remove it" in spamd.run("stats", code=os.EX_TEMPFAIL).stderr
    statistics.unlink()
    assert_recovers(spamd)


def test_a_database_that_another_program_has_locked(spamd):
    spamd.train().start()
    with closing(sqlite3.connect(spamd.db, 30)) as other:
        other.execute("begin exclusive")
        assert verdict(spamd) == "spam"
        assert "close the program that holds it" in refusal(spamd)
    assert_recovers(spamd)


def test_a_disk_with_no_room(spamd):
    """A cap on the size of the daemon's files makes writes fail without filling a real disk."""

    def cap(size):
        for pid in spamd.children:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    assert verdict(spamd.train().start()) == "spam"
    cap(8192)
    assert verdict(spamd) == "spam"
    assert "check its disk for space" in refusal(spamd)
    cap(resource.RLIM_INFINITY)
    assert_recovers(spamd)


def test_a_read_only_database(spamd):
    if os.geteuid() == 0:  # root may write anything
        spamd.command[:0] = [needs.program("setpriv"), "--bounding-set=-dac_override"]
    spamd.train().db.chmod(0o400)
    assert verdict(spamd.start()) == "spam"
    assert "writable" in refusal(spamd)
    for file in spamd.home.glob("spamd.db*"):
        file.chmod(file.stat().st_mode | 0o200)
    assert_recovers(spamd)
