"""A real Exim, with the lines that `spamd setup exim` prints."""

import re

from tests.stack.programs import Exim
from tests.support.clients import GTUBE, letter, status, stuffed
from tests.support.daemon import Spamd, message


def session(raw):
    envelope = b"EHLO client\r\nMAIL FROM:<a@example.com>\r\nRCPT TO:<first@example.test>\r\n"
    return envelope + b"DATA\r\n" + stuffed(raw) + b"QUIT\r\n"


def test_exim_stamps_rejects_and_defers(home):
    with Spamd(home / "spamd", spamc={}, scoring={"reject_at": 500.0}) as spamd:
        _, main, acl = re.split(r"(?m)^###.*", spamd.run("setup", "exim").stdout.decode())
        exim = Exim(home, main, acl)
        assert "\n451 " in exim.converse(session(letter()))
        spamd.train().start()
        assert "\n550 5.7.1 " in exim.converse(session(letter(GTUBE)))
        exim.converse(session(b"x-spam-flag: NO\r\n" + message("spam")))
        exim.converse(session(b"X-Spam-Flag: YES\r\n" + message("ham")))

        ham, spam = sorted(exim.stored(), key=lambda stored: b"<spam." in stored)
        for label, stored in (("spam", spam), ("ham", ham)):
            ours = spamd.run("filter", input=stored).stdout
            assert status(stored) == label and status(stored, "id") == status(ours, "id")
        assert re.match(
            rb"X-Spam-Status: Yes, score=(\S+) required=5.0 verdict=spam id=\w+\n"
            rb"X-Spam-Score: \1\nX-Spam-Flag: YES\nReceived",
            spam,
        )
        assert b"flag: NO" not in spam and b"X-Spam-Flag" not in ham
