import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]


def install(folder, requirement):
    """A new environment with only mc in it. Returns its `bin`."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pip = [folder / "bin/pip", "install", "-q", "--constraint", PROJECT / "constraints.txt"]
    subprocess.run([*pip, requirement], check=True, cwd=folder)
    return folder / "bin"


@pytest.fixture(scope="session")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, PROJECT], check=True
    )
    return install(folder / "env", next(folder.glob("mini_cursor-*.whl")))


@pytest.fixture(scope="session")
def from_git(tmp_path_factory):
    return install(tmp_path_factory.mktemp("git"), f"git+{PROJECT.as_uri()}")
