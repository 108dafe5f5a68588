"""The serving end of a socket that takes one frame a connection and answers with one."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress

import msgspec

from spamd import log
from spamd.control.messages import LENGTH_BYTES, Reply, frame
from spamd.control.sockets import Peer, peer_of
from spamd.errors import DataError, SpamdError

READ_SECONDS = 30.0
LARGE_BYTES = 1 << 20
LARGE_AT_ONCE = 2  # bounds the memory that frames take
BACKLOG = 4096


async def serve_frames(
    sock: socket.socket,
    *,
    admit: Callable[[Peer], None],
    answer: Callable[[Peer, bytes], Awaitable[Reply]],
    max_bytes: int,
) -> Callable[[], Awaitable[None]]:
    """Start accepting. Returns the function that stops, once requests under way are answered."""
    busy: set[asyncio.Task[object]] = set()
    room_for_large = asyncio.Semaphore(LARGE_AT_ONCE)

    async def reply_to(reader: asyncio.StreamReader, peer: Peer) -> Reply:
        admit(peer)
        async with asyncio.timeout(READ_SECONDS):
            length = int.from_bytes(await reader.readexactly(LENGTH_BYTES))
        if length > max_bytes:
            raise DataError(f"is over {max_bytes >> 20} MB; see limits.message_megabytes")
        async with room_for_large if length > LARGE_BYTES else nullcontext():
            async with asyncio.timeout(READ_SECONDS):
                data = await reader.readexactly(length)
            return await answer(peer, data)

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task is not None
        busy.add(task)
        try:
            reply = await reply_to(reader, peer_of(writer.get_extra_info("socket")))
        except SpamdError as error:
            reply = Reply.of(error)
        except (OSError, EOFError, msgspec.DecodeError):
            reply = Reply(os.EX_TEMPFAIL, "the request was cut short or garbled; try again")
        except Exception as error:
            log.bug("answering a request", error)
            reply = Reply(os.EX_TEMPFAIL, "the daemon failed; its log says why")
        finally:
            busy.discard(task)
        with suppress(OSError, RuntimeError):  # the client has gone
            writer.write(frame(reply))
        writer.close()

    # Not start_unix_server, which from Python 3.13 removes the path that others still serve.
    server = await asyncio.start_server(converse, sock=sock, backlog=BACKLOG)

    async def drain() -> None:
        server.close()
        await asyncio.sleep(0.01)  # lets connections that were just accepted begin
        while busy:
            await asyncio.wait(busy)

    return drain
