import os

import pytest

from tests.support.language_servers import TY

FEES = 'def fee(days: int) -> int:\n    return days\n\n\nold: int = "s"\n'


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A folder at the front of the PATH."""
    folder = tmp_path / "programs"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


@pytest.fixture
def shop(repo, programs, patient_with_servers, monkeypatch):
    """A Python project with an old error, and the real ty to check it."""
    (programs / "ty").symlink_to(TY)
    monkeypatch.setenv("MC_LANGUAGE_SERVERS", "ty")
    monkeypatch.setenv("MC_BUDGET", "0")
    repo.write("fees.py", FEES)
    repo.write("bill.py", "from fees import fee\n\ntotal = fee(1)\n")
    return repo
