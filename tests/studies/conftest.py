import pytest

from kubesvm.telemetry.display import Display


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def display():
    class Listener(Display):
        def __init__(self):
            self.warnings = []

        def warn(self, text):
            self.warnings.append(text)

    return Listener()
