"""Join pods into one MPI world.

Every supervisor connects to rank 0's and says its rank. When all have, rank 0's starts `mpiexec` with
Hydra's manual launcher, which prints the arguments of one proxy a rank. Each supervisor is sent its own and
starts that proxy, which starts the trainer with the pod's environment; in an MPIJob, rank 0's starts them
over ssh instead. At the end each is sent mpiexec's exit status. A link that closes earlier ends the world.
"""

import asyncio
import logging
import re
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from ipaddress import IPv4Address
from pathlib import Path

from kubesvm.job.failure import LOST, silence_limit
from kubesvm.pod import ssh
from kubesvm.pod.contract import Exit, PodError
from kubesvm.pod.link import Link
from kubesvm.pod.processes import MPIEXEC, PROXY, process, task

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 0.2
_CONNECT_SECONDS = 10
# Hydra's hosts are only labels here, which tell MPI that no two ranks share memory. Nothing connects to them,
# but names would each be looked up in the DNS.
_FIRST_HOST = IPv4Address("127.1.0.0")
_DEATH = re.compile(r"PID \d+ RUNNING AT ([\d.]+)\n.*?\(signal (\d+)\)", re.DOTALL)


@dataclass(frozen=True)
class Seat:
    """One pod's place in the world."""

    rank: int
    ranks: int
    leader: str
    port: int
    start_timeout: float
    keys: Path | None = None
    """The folder of an MPIJob's ssh keys."""


async def take_part(seat: Seat, command: Sequence[str]) -> int:
    """Run `command` as one rank. Return the exit status of the whole world."""
    if seat.ranks == 1:
        async with process(command) as trainer:
            if (status := await trainer.wait()) < 0:
                raise _killed(0, -status)
            return status
    if seat.rank == 0:
        async with task(_follow(replace(seat, leader="127.0.0.1"))):
            return await _lead(seat, command)
    return await _follow(seat)


async def _follow(seat: Seat) -> int:
    async with ssh.serving(seat.keys) if seat.keys and seat.rank else nullcontext():
        with closing(await _connect(seat)) as link:
            link.send(seat.rank)
            if arguments := await link.receive():
                return await _run_proxy(seat, link, arguments)
            try:
                return int(await link.receive())
            except asyncio.CancelledError:
                await link.part()  # the trainer is not our child, but would die with this process
                raise


async def _run_proxy(seat: Seat, link: Link, arguments: Sequence[str]) -> int:
    async with process([PROXY, *arguments]) as proxy:
        # The proxy ignores SIGTERM. Closing the link first has the leader stop every rank.
        with closing(link):
            async with task(link.receive()) as verdict, task(proxy.wait()) as ended:
                await asyncio.wait([verdict, ended], return_when=asyncio.FIRST_COMPLETED)
                await asyncio.wait([verdict], timeout=silence_limit())
                if verdict.done():
                    return int(verdict.result())
                if proxy.returncode:  # mpiexec waits for ever for a proxy that never reached it
                    raise PodError(Exit.FAILED, f"MPI's proxy for rank {seat.rank} failed; see its log")
                raise PodError(Exit.PEER_FAILED, f"{LOST} 0")


async def _connect(seat: Seat) -> Link:
    """Keep trying: the leader's pod may start later, and its name enter the DNS later still."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seat.start_timeout):
            while True:
                with suppress(OSError):
                    async with asyncio.timeout(_CONNECT_SECONDS):
                        return Link(*await asyncio.open_connection(seat.leader, seat.port))
                await asyncio.sleep(_RETRY_SECONDS)
    raise _late(seat, [0])


def _killed(rank: int, signal: int) -> PodError:
    return PodError(Exit.FAILED, f"the trainer of rank {rank} was killed by signal {signal}")


def _late(seat: Seat, ranks: Sequence[int]) -> PodError:
    others = f" and {len(ranks) - 1} more" if len(ranks) > 1 else ""
    return PodError(
        Exit.START_TIMED_OUT, f"rank {ranks[0]}{others} did not start within {seat.start_timeout:g} s"
    )


@asynccontextmanager
async def _assembled(seat: Seat) -> AsyncIterator[list[Link]]:
    """Wait for a link from every rank, and give them in order of rank."""
    links: dict[int, Link] = {}
    complete = asyncio.Event()

    async def admit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        link = Link(reader, writer)
        with suppress(PodError):
            link.peer = await link.receive()
            if link.peer in range(seat.ranks) and links.setdefault(link.peer, link) is link:
                if len(links) == seat.ranks:
                    complete.set()
                return
        link.close()

    try:
        with closing(await asyncio.start_server(admit, port=seat.port, backlog=max(seat.ranks, 100))):
            _log.info("waiting for %d ranks", seat.ranks)
            try:
                await asyncio.wait_for(complete.wait(), seat.start_timeout)
            except TimeoutError:
                absent = [rank for rank in range(1, seat.ranks) if rank not in links]
                raise _late(seat, absent or [0]) from None
        yield [links[rank] for rank in range(seat.ranks)]
    finally:
        for link in links.values():
            link.close()


async def _lead(seat: Seat, command: Sequence[str]) -> int:
    async with AsyncExitStack() as stack:
        links = await stack.enter_async_context(_assembled(seat))
        launch = [
            *(MPIEXEC, "-launcher", "manual", "-localhost", links[1].own_address),
            *(
                "-hosts",
                ",".join(str(_FIRST_HOST + rank) for rank in range(seat.ranks)),
                "-n",
                str(seat.ranks),
            ),
            "-genvnone",  # or this pod's environment would replace every other's
        ]
        relays = await stack.enter_async_context(AsyncExitStack())  # so they run while mpiexec is stopped
        mpiexec = await stack.enter_async_context(process([*launch, *command], stdout=PIPE))
        assert mpiexec.stdout
        losses = [await stack.enter_async_context(task(link.receive())) for link in links]
        for link in links:
            arguments = (await mpiexec.stdout.readline()).decode().partition("hydra_pmi_proxy ")[2].split()
            if seat.keys and link.peer:
                session = ssh.run_proxy(seat.keys, link.peer_address, link.peer, arguments)
                losses.append(await relays.enter_async_context(task(session)))
                arguments = []
            link.send(arguments)
        relay = await relays.enter_async_context(task(_relay(mpiexec.stdout)))
        ended = await stack.enter_async_context(task(mpiexec.wait()))

        await asyncio.wait([ended, *losses], return_when=asyncio.FIRST_COMPLETED)
        if mpiexec.returncode != 0:  # mpiexec may notice a dead pod a moment before we do
            lost, _ = await asyncio.wait(losses, timeout=0.5, return_when=asyncio.FIRST_COMPLETED)
            for loss in lost:
                loss.result()
        status = await ended
        for link in links:
            link.send(status)
        if death := _DEATH.search(await relay):
            raise _killed(int(IPv4Address(death[1])) - int(_FIRST_HOST), int(death[2]))
        return status


async def _relay(output: asyncio.StreamReader) -> str:
    """Copy what mpiexec prints after the proxies' arguments, and return its end."""
    await output.readline()  # HYDRA_LAUNCH_END
    tail = b""
    while chunk := await output.read(2**16):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        tail = (tail + chunk)[-(2**16) :]
    return tail.decode(errors="replace")
