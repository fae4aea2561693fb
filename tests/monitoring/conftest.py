import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def promtool(missing):
    """Call with a file of tests for `promtool test rules`, which must pass."""
    program = shutil.which("promtool") or missing("no promtool; Debian's package prometheus has it")

    def check(path):
        done = subprocess.run([program, "test", "rules", path], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return check
