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


def test_explained_contributions_add_up_to_the_score(repo, find):
    repo.write("steps.py", functions(3))
    results = find("step amount", explain=True)
    assert "repeat" in results[1]["signals"]
    for hit in results:
        assert sum(hit["signals"].values()) == pytest.approx(hit["score"], abs=0.01)


def test_the_service_does_not_import_numpy():
    check = "import sys, indexer.service.server; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(("query", "line"), [("serve", 63), ("Server.serve", 63), ("accept sockets", 64)])
def test_a_hit_is_titled_by_the_definition_that_matches(repo, find, query, line):
    steps = "".join(f"        total_{number} = amount * {number}\n" for number in range(60))
    serve = "    def serve(self):\n        accept(self.sockets)\n"
    repo.write("server.py", f"class Server:\n    def start(self):\n{steps}{serve}")
    first = find(query)[0]
    assert (first["symbol"], first["line"]) == ("Server.serve", line)


def test_a_small_function_is_not_titled_as_its_large_neighbour(repo, find):
    repo.write("server.py", "def start():\n" + "    step()\n" * 30 + "    serve()\n\n\ndef serve(): ...\n")
    (hit,) = find("serve")
    assert (hit["symbol"], hit["line"]) == ("serve", 35)
