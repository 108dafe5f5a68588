"""The LMTP hook: SMTP with LHLO, and a reply to the data for each recipient (RFC 2033)."""

import socket

from spamd.addresses import parse_next_hop
from spamd.relay.envelope import Reply
from spamd.servers.listening import Drain
from spamd.servers.passage import Route
from spamd.servers.smtp import SmtpDialogue
from spamd.service.door import Service


async def serve(sock: socket.socket, service: Service) -> Drain:
    lmtp = service.settings.lmtp
    assert lmtp is not None
    # LMTP comes after the queue, where a rejection would be backscatter.
    route = Route("lmtp", service, parse_next_hop(lmtp.next_hop), may_reject=False)
    return await LmtpDialogue.listen(sock, route, lmtp.clients)


class LmtpDialogue(SmtpDialogue):
    protocol = "LMTP"
    commands = ("LHLO", *(name for name in SmtpDialogue.commands if name not in ("HELO", "EHLO")))

    smtp_LHLO = SmtpDialogue.smtp_EHLO

    def extensions(self) -> list[str]:
        offered = [*super().extensions(), "ENHANCEDSTATUSCODES"]
        if self.route.where.protocol != "smtp":
            offered.remove("DSN")  # A mail store sends no success notice, so the client must.
        return offered

    def final_replies(self, replies: list[Reply]) -> list[Reply]:
        return replies
