"""The list of hits."""

import subprocess
import sys

import pytest

from tests.support.hits import paths
from tests.support.repo import functions


def test_each_good_file_shows_before_any_repeats(repo, find):
    for name in "abc":
        repo.write(f"{name}.py", functions(4))
    results = find("amount offset", limit=12)
    assert sorted(paths(results)[:3]) == ["a.py", "b.py", "c.py"]
    assert len({(hit["path"], hit["start_line"]) for hit in results}) == 12


def test_explained_shares_add_up_to_the_score(repo, find):
    repo.write("steps.py", functions(3))
    results = find("step amount", explain=True)
    assert "repeat" in results[1]["signals"]
    for hit in results:
        assert sum(hit["signals"].values()) == pytest.approx(hit["score"], abs=0.01)


def test_the_service_does_not_import_numpy():
    check = "import sys, indexer.service.server; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
