"""A connection between two supervisors, by which each notices that the other has gone."""

import asyncio
import json
import socket
from contextlib import suppress
from typing import Any

from kubesvm.job.failure import LOST
from kubesvm.pod.contract import GRACE_SECONDS, Exit, PodError

# The peer's kernel answers these probes, so a busy pod is never taken for a lost one. They give up on a
# silent node after a minute, which matters where the trainers' own heartbeat has not begun.
_PROBES = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 9}


class Link:
    """Carries one JSON value a line."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.peer = 0
        """The rank at the other end."""
        self.own_address: str = writer.get_extra_info("sockname")[0]
        self.peer_address: str = writer.get_extra_info("peername")[0]
        connection = writer.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _PROBES.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def send(self, value: object) -> None:
        self._writer.write(json.dumps(value).encode() + b"\n")

    async def receive(self) -> Any:
        try:
            return json.loads(await self._reader.readline())
        except (OSError, ValueError):
            raise PodError(Exit.PEER_FAILED, f"{LOST} {self.peer}") from None

    async def part(self) -> None:
        """Have the peer find this end gone, and wait until it closes its own."""
        with suppress(OSError):
            async with asyncio.timeout(GRACE_SECONDS):
                self._writer.write_eof()
                await self._reader.read()

    def close(self) -> None:
        self._writer.close()
