"""A worker's line to the one process that writes, so that no scan waits for a disk."""

import asyncio
import socket

import msgspec

from spamd import log
from spamd.control.messages import LENGTH_BYTES, Record, Reply, ScanRecord, Write, frame
from spamd.errors import TemporaryError

ANSWER_SECONDS = 100.0
BATCH_SECONDS = 0.1
MAX_UNSENT = 5000  # scan records


class Link:
    def __init__(self, address: str) -> None:
        self._address = address
        self._unsent: list[ScanRecord] = []
        self._sender: asyncio.Task[None] | None = None
        self._replies = msgspec.msgpack.Decoder(Reply)

    async def ask(self, request: Write | Record) -> Reply:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reader, writer = await asyncio.open_unix_connection(sock=self._connected())
                try:
                    writer.write(frame(request))
                    length = int.from_bytes(await reader.readexactly(LENGTH_BYTES))
                    reply = self._replies.decode(await reader.readexactly(length))
                finally:
                    writer.close()
        except (OSError, EOFError):
            raise TemporaryError("the daemon's writer gave no answer; try again") from None
        return reply.checked()

    def record(self, scan: ScanRecord) -> None:
        """Send it at once if all is quiet, else with the next batch."""
        if len(self._unsent) < MAX_UNSENT:
            self._unsent.append(scan)
        if self._sender is None:
            self._sender = asyncio.get_running_loop().create_task(self._send_batches())

    async def flushed(self) -> None:
        if self._sender:
            await asyncio.wait([self._sender], timeout=5)

    def _connected(self) -> socket.socket:
        """uvloop cannot connect to an abstract address. The backlog takes this at once."""
        sock = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            sock.connect(self._address)
        except OSError:
            sock.close()
            raise
        return sock

    async def _send_batches(self) -> None:
        try:
            while self._unsent:
                batch, self._unsent = self._unsent, []
                try:
                    await self.ask(Record(batch))
                except TemporaryError as error:
                    log.warning(f"the statistics miss {len(batch)} scans: {error}")
                await asyncio.sleep(BATCH_SECONDS)
        finally:
            self._sender = None
