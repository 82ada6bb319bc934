import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.common.folders import indexes_folder, root_key
from indexer.common.source_names import added_sources
from indexer.protocol import FindSymbol
from indexer.sources.client import from_first_page, merge_results
from tests.cli.commands.test_completion import offered
from tests.support.repo import FIXTURES, Repo


@pytest.fixture
def sister(repo, tmp_path):
    sister = Repo(tmp_path / "billing api")
    sister.write("fees.py", "def late_fee(days):\n    return 3 * days\n")
    repo.write("main.py", "total = late_fee(2)\n")
    assert repo.json("sources", "add", "../billing api") == {"added": "billing-api", "path": str(sister.root)}
    return sister


def test_another_repository_is_searched_only_when_asked_and_stays_fresh(repo, sister):
    assert not indexes_folder().exists()
    assert offered(repo, "grep x --source b") == offered(repo, "sources remove ") == ["billing-api"]
    assert [hit["path"] for hit in repo.json("search", "late fee")["results"]] == ["main.py"]
    assert repo.mc("search", "late fee", "--source", "billing-api").stdout.startswith(
        "billing-api:fees.py:1-2"
    )
    sister.write("more.py", "late_fee(9)\n")
    page = repo.json("symbol", "late_fee", "--source", "all")
    assert [(line.get("source"), line["path"]) for line in page["definitions"] + page["uses"]] == [
        ("billing-api", "fees.py"),
        (None, "main.py"),
        ("billing-api", "more.py"),
    ]
    assert repo.mc("search", "late fee", "--source", "all", "-l", "-k", 2).stdout.split("\n")[:2] == [
        "main.py",
        "../billing api/fees.py",
    ]
    assert repo.json("grep", "late", "--source", "all", "--path", "more.py")["total"] == 1
    assert "regular expression" in repo.mc("grep", "(", "--source", "all", status=2).stderr
    assert sister.json("status")["pid"] and len(list(indexes_folder().iterdir())) == 2
    assert repo.mc("stop").stdout == "Stopped the services of this repository, billing-api.\n"

    shutil.rmtree(sister.root)
    assert "mc sources remove billing-api" in repo.mc("grep", "x", "--source", "billing-api", status=1).stderr
    assert "which is gone" in repo.json("grep", "late", "--source", "all")["notice"]
    repo.mc("sources", "remove", "billing-api")
    assert [source["kind"] for source in repo.json("sources")["sources"]] == ["built in"] * 3


def test_a_wrong_line_says_what_to_do(repo, sister):
    for line, message in (
        (
            "search x --source billing",
            "The sources are billing-api, dependencies, commits, conversations and all.",
        ),
        ("sources add nowhere", "not a folder"),
        ("sources add .", "is this repository"),
        ("sources add .. --name billing-api", "is already the name of"),
        ("sources add .. --name all", "built-in"),
        ("sources add .. --name a:b", "cannot name a source"),
        ("sources remove commits", "built in"),
        ("sources add", "mc sources add PATH"),
    ):
        assert message in repo.mc(*line.split(), status=2).stderr


def test_sources_stored_by_an_earlier_release_open(repo, home, tmp_path):
    """The fixture was written by the release that first had this format. Never regenerate it."""
    stored = (FIXTURES / "stored/3/sources.json").read_text()
    Repo(home).write(f"data/sources/{root_key(repo.root)}.json", stored)
    expected = {"billing-api": Path("/billing-api"), "manual": Path("/docs site")}
    assert added_sources(repo.root) == expected
    listed = [source for source in repo.json("sources")["sources"] if source["kind"] == "repository"]
    assert {source["name"]: Path(source["path"]) for source in listed} == expected
    another = Repo(tmp_path / "another")
    repo.mc("sources", "add", another.root)
    assert added_sources(repo.root) == expected | {"another": another.root}


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=4), st.integers(1, 5))
def test_the_pages_of_several_sources_give_each_line_once_with_definitions_first(sizes, limit):
    def result_of(source, request):
        definitions, uses = sizes[source]
        lines = [(line >= definitions, source, line) for line in range(definitions + uses)]
        page = lines[request.offset :][: request.limit]
        return {
            "definitions": [line for line in page if not line[0]],
            "uses": [line for line in page if line[0]],
            "total_definitions": definitions,
            "total_uses": uses,
            "total": len(lines),
        }

    seen = []
    total = sum(map(sum, sizes))
    for offset in range(0, total, limit):
        request = FindSymbol("name", offset=offset, limit=limit)
        results = [result_of(source, from_first_page(request)) for source in range(len(sizes))]
        page = merge_results(request, results, paginate=True)
        assert page["total"] == total
        seen += page["definitions"] + page["uses"]
    assert seen == sorted(set(seen)) and len(seen) == total


def test_a_search_of_all_sources_keeps_what_each_left_out(repo, sister):
    sister.write("big.py", "late_fee(1)\n" * 100_000)
    repo.write("legacy.py", "name = 'Grüße aus Köln'\n".encode("cp1252"))
    assert (
        "In billing-api: Skipped 1 file: big.py"
        in repo.json("symbol", "late_fee", "--source", "all")["notice"]
    )
    assert "legacy.py, as" in repo.json("grep", "Köln", "--source", "all")["notice"]


def test_all_sources_say_when_a_filter_matches_only_skipped_files(repo, sister):
    sister.write("deps/uv.lock", "late_fee\n")
    skipped = "Skipped 1 file: deps/uv.lock, as it is a lock file"
    arguments = ("late_fee", "--source", "all", "--path", "deps")
    assert skipped in repo.mc("grep", *arguments, status=2).stderr
    repo.write("deps/use.py", "late_fee(1)\n")
    for command in ("grep", "symbol"):
        assert skipped in repo.json(command, *arguments)["notice"]
    assert "notice" not in repo.json("grep", "late_fee", "--source", "all", "--path", "main.py")
