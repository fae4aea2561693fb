"""Two hosts on one cable, in a user namespace of their own. The real machine's network is never touched."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.cli.jobs import eventually

ADDRESSES = ("10.77.0.1", "10.77.0.2")
_SPACES = ("--net", "--mount")
_HOLD = ["sh", "-c", "mount -t sysfs none /sys && echo ready && exec cat"]  # UCX finds devices in /sys
_DROP_ALL = """
table inet cut {
    chain inward { type filter hook input priority 0; iifname "cable" drop; }
    chain outward { type filter hook postrouting priority 0; oifname "cable" drop; }
}
"""


class TwoHosts(ExitStack):
    """Each namespace is held open by a `cat` that reads a pipe from the test process."""

    def connect(self):
        """Raise OSError or CalledProcessError where namespaces, `ip` or `nft` are not to be had."""
        self._pids = [self._hold("unshare", "--user", "--map-root-user", *_SPACES)]
        self._pids.append(self._hold(*self.on(0, "unshare", *_SPACES, folder="/")))
        self._run(0, "ip", "link", "add", "cable", "type", "veth", "peer", "cable", "netns", self._pids[1])
        for host, address in enumerate(ADDRESSES):
            steps = f"link set lo up\naddress add {address}/24 dev cable\nlink set cable up"
            self._run(host, "ip", "-batch", "-", stdin=steps)
        for host in 0, 1:  # UCX passes over a device whose carrier the kernel has not noticed yet
            eventually(lambda host=host: "state UP" in self._run(host, "ip", "link", "show", "cable"))
        self._run(1, "nft", "--check", "--file", "-", stdin=_DROP_ALL)

    def on(self, host, *command, folder=None):
        """Return the words that run `command` on a host, by default in the current folder."""
        inside = ["nsenter", f"--target={self._pids[host]}", "--user", *_SPACES, "--preserve-credentials"]
        return [*inside, f"--wdns={folder or Path.cwd()}", *map(str, command)]

    def cut(self):
        """Drop every packet between the hosts, without a word to host 0."""
        self._run(1, "nft", "--file", "-", stdin=_DROP_ALL)

    def _hold(self, *command):
        holder = subprocess.Popen([*command, *_HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/")
        if not self.enter_context(holder).stdout.readline():
            raise OSError(f"could not make a namespace with {' '.join(command)}")
        return holder.pid

    def _run(self, host, *command, stdin=""):
        return subprocess.check_output(self.on(host, *command), input=stdin, text=True)
