"""Start Hydra's proxies over ssh, with the key pair that Kubeflow's controller gives every pod of an MPIJob.

A session can do one thing only: run this module, which reads a proxy's arguments from its input and becomes
that proxy, with the environment of the pod. So nothing that is sent passes through a shell.
"""

import asyncio
import json
import os
import shlex
import signal
import sys
import tempfile
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import NoReturn

from kubesvm.pod.contract import SSH_PORT, Exit, PodError
from kubesvm.pod.processes import PROXY, process

_USER = "kubesvm"
_SECONDS_FOR_A_BETTER_CAUSE = 5


@contextmanager
def _account() -> Iterator[tuple[Path, dict[str, str]]]:
    """OpenSSH refuses a uid with no entry in /etc/passwd. Give a folder, and an environment that has one."""
    with tempfile.TemporaryDirectory(prefix="ssh-") as name:
        folder = Path(name)
        (folder / "passwd").write_text(f"{_USER}:*:{os.getuid()}:{os.getgid()}::{folder}:/bin/sh\n")
        (folder / "group").write_text(f"{_USER}:*:{os.getgid()}:\n")
        files = {f"NSS_WRAPPER_{kind.upper()}": str(folder / kind) for kind in ("passwd", "group")}
        yield folder, {"LD_PRELOAD": "libnss_wrapper.so", **files}


def _options(**values: object) -> list[str]:
    return [f"-o{name}={value}" for name, value in values.items()]


@asynccontextmanager
async def serving(keys: Path) -> AsyncIterator[None]:
    with _account() as (folder, environment):
        (folder / "environment").write_text(json.dumps(dict(os.environ)))
        options = _options(
            Port=SSH_PORT,
            HostKey=keys / "id_rsa",
            AuthorizedKeysFile=keys / "authorized_keys",
            AuthenticationMethods="publickey",
            ForceCommand=shlex.join([sys.executable, "-m", __name__, str(folder / "environment")]),
            DisableForwarding="yes",
            PermitTTY="no",
            StrictModes="no",  # the folder of a Secret can be written by all, but is mounted read-only
            PidFile="none",
        )
        async with process(["/usr/sbin/sshd", "-De", "-f", os.devnull, *options], env=environment):
            yield


async def run_proxy(keys: Path, address: str, rank: int, arguments: Sequence[str]) -> NoReturn:
    """Keep a proxy running at `address` until this is cancelled. mpiexec would wait for ever for one."""
    with _account() as (folder, environment):
        (folder / "hosts").write_text(f"* {(keys / 'id_rsa.pub').read_text()}")
        options = _options(
            Port=SSH_PORT,
            IdentityFile=keys / "id_rsa",
            UserKnownHostsFile=folder / "hosts",
            StrictHostKeyChecking="yes",
            BatchMode="yes",
            ConnectionAttempts=10,
            ConnectTimeout=10,
        )
        command = ["/usr/bin/ssh", "-T", "-F", "none", *options, address]
        async with process(command, stdin=PIPE, env=environment) as ssh:
            assert ssh.stdin
            ssh.stdin.write(json.dumps(arguments).encode())
            ssh.stdin.close()
            if not await ssh.wait():
                await asyncio.Future()
    await asyncio.sleep(_SECONDS_FOR_A_BETTER_CAUSE)
    raise PodError(Exit.FAILED, f"MPI's proxy for rank {rank} could not be run over ssh; see the log")


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(PROXY, [PROXY, *json.load(sys.stdin)], json.loads(Path(sys.argv[1]).read_text()))
