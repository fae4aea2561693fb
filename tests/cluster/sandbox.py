"""Imitation machines inside one unprivileged user namespace.

Root in the namespace is an unused uid outside it, so nothing that runs here can change the real machine's
mounts, routes or sysctls. Each namespace is held open by a `cat` that reads a pipe from the test process:
however that process ends, the pipes close and the kernel removes everything.
"""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

HOME = Path(os.environ.get("KUBESVM_CLUSTER_HOME", "/var/tmp/kubesvm-cluster"))
TOOLS = HOME / "tools" / "bin"
FIRST_ID = 200_000
_HOLD = ["sh", "-c", "echo ready; exec cat"]


class CommandError(Exception):
    pass


def run(*command, stdin="", timeout=600):
    """Return a command's output, or raise an error that holds all that it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=timeout, cwd="/")
    if done.returncode:
        raise CommandError(f"{done.stdout}{done.stderr}\nstatus {done.returncode} from: {' '.join(words)}")
    return done.stdout


def make_folder(path):
    """Make a folder that belongs to the namespace's root."""
    path.mkdir(exist_ok=True)
    os.chown(path, FIRST_ID, FIRST_ID)
    return path


class Sandbox(ExitStack):
    """The user namespace. Leaving the context ends all that was started in it."""

    def __init__(self, folder):
        super().__init__()
        self.folder = make_folder(folder)
        identity = [f"--reuid={FIRST_ID}", f"--regid={FIRST_ID}", "--clear-groups"]
        self.pid = self.hold("setpriv", *identity, "unshare", "--user", *_HOLD)
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{self.pid}/{name}").write_text(f"0 {FIRST_ID} 65536")

    def hold(self, *command):
        """Start a command that ends in `_HOLD`, and return its process id once it is ready."""
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/")
        self.enter_context(holder)
        if not holder.stdout.readline():
            raise CommandError(f"could not make a namespace with: {' '.join(command)}")
        return holder.pid


class Machine(ExitStack):
    """Processes, mounts and a host name of its own, and unless it is `online`, an empty network."""

    def __init__(self, sandbox, name, *, online=False):
        super().__init__()
        self.name = name
        self.folder = make_folder(sandbox.folder / name)
        self._spaces = ["--mount", "--uts", "--ipc", "--cgroup", *([] if online else ["--net"])]
        sandbox.push(self)  # before the holder, so that its daemons are waited for after they are killed
        self.pid = sandbox.hold(
            *("nsenter", f"--target={sandbox.pid}", "--user", "unshare", *self._spaces),
            *("--pid", "--fork", "--kill-child", "--mount-proc", "catatonit", "--", *_HOLD),
        )
        self.run("hostname", name)
        for folder in ("/run", "/var/lib", "/var/log", "/opt"):
            if not online or folder == "/run":  # a build needs the machine's package database
                self.run("mount", "-t", "tmpfs", "none", folder)
        if not online:
            self.ip("link set lo up")

    def _inside(self, command):
        return [
            *("nsenter", f"--target={self.pid}", "--user", *self._spaces),
            *(f"--pid=/proc/{self.pid}/ns/pid_for_children", f"--wdns={self.folder}"),
            *("env", "--ignore-environment", f"HOME={self.folder}", f"TMPDIR={self.folder}"),
            f"PATH={TOOLS}:/usr/sbin:/usr/bin:/sbin:/bin",
            *map(str, command),
        ]

    def run(self, *command, **options):
        return run(*self._inside(command), **options)

    def run_outsider(self, *command, **variables):
        """Run one of the real machine's programs, with its files, on this machine's network."""
        settings = [f"{name}={value}" for name, value in variables.items()]
        path = f"PATH={TOOLS}:{os.environ['PATH']}"
        return run("nsenter", f"--target={self.pid}", "--net", "env", path, *settings, *command)

    @contextmanager
    def spawn(self, *command, **options):
        """Give a process that ends with the context. nsenter, its parent, would pass on no signal."""
        with subprocess.Popen(self._inside(["setpriv", "--pdeathsig=KILL", *command]), **options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def serving(self, program, *arguments):
        """Run a daemon meanwhile, whose log is kept in this machine's folder."""
        with (
            (self.folder / f"{Path(program).name}.log").open("w") as log,
            self.spawn(program, *arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log),
        ):
            yield

    def start(self, program, *arguments):
        self.enter_context(self.serving(program, *arguments))

    def ip(self, *lines):
        """Run `ip` commands on this machine's network. They name other machines by `pid`."""
        run("nsenter", f"--target={self.pid}", "--user", "--net", "ip", "-batch", "-", stdin="\n".join(lines))

    def write(self, name, text):
        path = self.folder / name
        self.run("install", "-D", "--mode=644", "/dev/null", path)
        self.run("tee", path, stdin=text)
        return path
