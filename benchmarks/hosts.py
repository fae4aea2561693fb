"""Two hosts on one cable, in a user namespace of their own. The real machine's network is never touched."""

import re
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

ADDRESSES = ("10.77.0.1", "10.77.0.2")
_SPACES = ("--net", "--mount")
_HOLD = ["sh", "-c", "mount -t sysfs none /sys && echo ready && exec cat"]  # UCX finds devices in /sys
_UP = re.compile("state (UP|UNKNOWN)")  # a tap never says UP
_PATIENCE_SECONDS = 60


class TwoHosts(ExitStack):
    """Each namespace is held open by a `cat` that reads a pipe from this process."""

    def connect(self, delay_ms=0):
        """Join the hosts. A delay, which applies each way, needs Debian's vde-switch and vde-wirefilter.

        Raise OSError or CalledProcessError where namespaces or a program are not to be had.
        """
        self._pids = [self._hold("unshare", "--user", "--map-root-user", *_SPACES)]
        self._pids.append(self._hold(*self.on(0, "unshare", *_SPACES, folder="/")))
        if delay_ms:
            self._lay_slow_cable(delay_ms)
        else:
            self.run(0, "ip", "link", "add", "cable", "type", "veth", "peer", "cable", "netns", self._pids[1])
        for host, address in enumerate(ADDRESSES):
            steps = f"link set lo up\naddress add {address}/24 dev cable\nlink set cable up"
            self.run(host, "ip", "-batch", "-", stdin=steps)
        for host in 0, 1:  # UCX passes over a device whose carrier the kernel has not noticed yet
            _await(lambda host=host: _UP.search(self.run(host, "ip", "link", "show", "cable")))

    def on(self, host, *command, folder=None, user=True):
        """Return the words that run `command` on a host. From the other host, the `user` is already right."""
        inside = ["nsenter", f"--target={self._pids[host]}", *["--user"] * user, "--preserve-credentials"]
        return [*inside, *_SPACES, f"--wdns={folder or Path.cwd()}", *map(str, command)]

    def run(self, host, *command, stdin=""):
        return subprocess.check_output(self.on(host, *command), input=stdin, text=True)

    def _lay_slow_cable(self, delay_ms):
        socket = Path(self.enter_context(tempfile.TemporaryDirectory()), "switch")
        self._start("vde_switch", "--hub", "--tap", "cable", "--sock", socket)
        _await((socket / "ctl").exists)
        self._start("wirefilter", "-v", f"{socket}:tap://far", "-d", delay_ms)
        _await(lambda: "far" in self.run(0, "ip", "link"))
        self.run(0, "ip", "link", "set", "far", "netns", self._pids[1], "name", "cable")

    def _start(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        daemon = self.enter_context(subprocess.Popen(self.on(0, *command), stdin=subprocess.PIPE, **quiet))
        self.callback(daemon.kill)

    def _hold(self, *command):
        holder = subprocess.Popen([*command, *_HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/")
        if not self.enter_context(holder).stdout.readline():
            raise OSError(f"could not make a namespace with {' '.join(command)}")
        return holder.pid


def _await(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise OSError("the cable did not come up")
        time.sleep(0.02)
