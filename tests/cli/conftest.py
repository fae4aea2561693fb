import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from kubesvm.cli import app, session
from kubesvm.job import execution
from kubesvm.job.stopping import WISH
from kubesvm.parallel.communicator import Communicator
from tests.cli.jobs import BIN, processes_here


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Return the words that run kubesvm, under `mpiexec` ranks if that is given."""

    def words(*arguments, mpiexec=None):
        prefix = [BIN / "mpiexec", "-n", mpiexec] if mpiexec else []
        return [str(word) for word in (*prefix, sys.executable, "-m", "kubesvm", *arguments)]

    return words


@pytest.fixture
def kubesvm(command):
    """Run the real program, and check its exit status."""

    def run(*arguments, status=0, mpiexec=None, **options):
        words = command(*arguments, mpiexec=mpiexec)
        result = subprocess.run(words, capture_output=True, text=True, timeout=900, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def here(monkeypatch, capsys):
    """Run `run`, `train` or `tune` in this process, and return what it printed. A failure is raised."""
    monkeypatch.setattr(session, "live", lambda work, _: work(Communicator()))
    monkeypatch.setattr(execution, "ignore_signals", lambda: None)
    monkeypatch.setattr(type(WISH), "defer", lambda *_, **__: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["kubesvm", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            app.start()
        printed = capsys.readouterr()
        assert not end.value.code, printed.err
        return printed

    return run


@pytest.fixture
def start(missing):
    """Start a command with its output in one pipe. What is left of it after the test is killed."""
    if not Path("/proc/self/cwd").exists():
        missing("finding a job's processes needs /proc")
    started = []

    def start(words, **variables):
        process = subprocess.Popen(
            list(map(str, words)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            preexec_fn=_hear_stop_signals,
        )
        started.append(process)
        return process

    yield start
    for pid in processes_here():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for process in started:
        with process:
            pass


def _hear_stop_signals():
    """A background shell ignores SIGINT, and nohup SIGHUP."""
    for number in signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def refusal(kubesvm):
    """Run a command that has bad input, and return its one line of error."""

    def run(*arguments, **options):
        result = kubesvm(*arguments, "-q", status=2, **options)
        [line] = (result.stdout + result.stderr).splitlines()
        assert line.startswith("error: ")
        return line

    return run


@pytest.fixture
def libsvm(missing):
    def run(program, *arguments):
        if not shutil.which(program):
            missing(f"{program} is not installed (Debian: libsvm-tools)")
        return subprocess.check_output([program, *map(str, arguments)], text=True)

    return run


@pytest.fixture
def heart(shared):
    return shared / "data/sets/heart_scale"
