"""The spamc protocol, with Debian's spamc and with what Exim and Haraka send."""

import re
import subprocess
import zlib

import pytest

from tests.support import needs
from tests.support.clients import GTUBE, Connection, letter, spamc, spamc_request, status, unstamped
from tests.support.daemon import VOCABULARY, message

MBOX_LINE = b"From sender@example.com Tue Mar  4 09:30:00 2025\n"


def real_spamc(site, *options, input=b""):
    command = [needs.program("spamc"), "-x", "-d", "127.0.0.1", "-p", str(site.spamc), *options]
    done = subprocess.run(command, input=input, capture_output=True, timeout=30)
    return done.returncode, done.stdout


def test_ping_and_check(site):
    assert real_spamc(site, "-K")[0] == 0
    assert real_spamc(site, "-c", input=letter(GTUBE)) == (1, b"1000.0/5.0\n")
    assert real_spamc(site, "-c", input=message("ham"))[0] == 0


@pytest.mark.parametrize("options", [[], ["--headers"], ["-E"]])
@pytest.mark.parametrize(
    "raw",
    [
        message("spam"),
        MBOX_LINE + message("spam").replace(b"\r\n", b"\n"),
        letter(GTUBE) + b"filler text\r\n" * 300_000,
    ],
    ids=["crlf", "mbox", "large"],
)
def test_process_and_headers_give_the_message_back(site, options, raw):
    code, out = real_spamc(site, "-s", "9000000", *options, input=raw)
    assert (code, status(out)) == (int(options == ["-E"]), "spam")
    assert unstamped(out) == raw


def test_reports_and_symbols_show_nothing_of_the_model(site):
    assert real_spamc(site, "-y", input=letter(GTUBE)) == (0, b"SPAMD_SPAM,GTUBE")
    assert real_spamc(site, "-r", input=message("ham")) == (0, b"")
    for option, label in (("-r", "spam"), ("-R", "spam"), ("-R", "ham")):
        code, out = real_spamc(site, option, input=message(label))
        assert code == 0 and f"verdict={label}".encode() in out
        assert not any(word.encode() in out for word in VOCABULARY[label].split())


def test_tell_is_off_by_default_and_says_so(site):
    code, out = real_spamc(site, "-L", "spam", input=letter())
    assert code != 0 and b"already" not in out
    assert re.fullmatch(rb"SPAMD/1.0 77 .*allow_tell.*\r\n", spamc(site.spamc, "TELL", letter()))


def test_tell_teaches_and_forgets_in_the_users_name_only(strict):
    def tell(user, kind):
        code, out = real_spamc(strict, "-u", user, "-L", kind, input=letter("Told by spamc."))
        assert code == 0
        return b"successfully" in out

    changed = [tell("told", kind) for kind in ("spam", "spam", "ham")]
    changed += [tell("admin", "forget"), tell("told", "forget"), tell("told", "forget")]
    assert changed == [True, False, True, False, True, False]
    assert spamc(strict.spamc, "TELL", letter(), Set="local").startswith(b"SPAMD/1.0 76 ")


def test_exim_gets_no_length_and_haraka_need_give_none(site):
    exim = spamc(site.spamc, "REPORT", MBOX_LINE + letter(GTUBE), "1.2", User="nobody")
    assert exim.startswith(b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; 1000.0 / 5.0\r\n\r\nscore=")
    haraka = spamc(site.spamc, "HEADERS", message("ham"), "1.4", Content_length=None)
    head, _, headers = haraka.partition(b"\r\n\r\n")
    pattern = rb".*EX_OK\r\nContent-length: %d\r\nSpam: False ; -?\d+\.\d / 5\.0" % len(headers)
    assert re.fullmatch(pattern, head)
    assert unstamped(headers) == message("ham").partition(b"\r\n\r\n")[0] + b"\r\n\r\n"


def test_a_compressed_message(site):
    """Debian's spamc is built without zlib."""
    reply = spamc(site.spamc, "PROCESS", zlib.compress(letter(GTUBE)), Compress="zlib")
    assert unstamped(reply.partition(b"\r\n\r\n")[2]) == letter(GTUBE) and b"True" in reply


def test_a_client_that_does_not_half_close_is_answered(site):
    with Connection(site.spamc) as client:
        client.write(spamc_request("CHECK", letter(GTUBE)))
        assert client.rest() == b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; 1000.0 / 5.0\r\n\r\n"
    assert spamc(site.spamc, "SKIP", b"") == b""


@pytest.mark.parametrize(
    ("verb", "size", "length", "code"),
    [
        ("CHECK", 10, 11, 76),
        ("NOPE", 1, 1, 76),
        ("CHECK", 9 << 20, 9 << 20, 65),
        ("CHECK", 9 << 20, None, 65),
    ],
)
def test_an_error_is_one_line_that_the_client_gets_to_read(strict, verb, size, length, code):
    reply = spamc(strict.spamc, verb, b"x" * size, Content_length=length)
    assert re.fullmatch(rb"SPAMD/1.0 %d [^\r\n]+\r\n" % code, reply)
